#include "core/model/model_config.h"

#include "core/formats/spec/description.h"
#include "core/formats/spec/spec.h"

namespace ckptscope {

FolderPtr describingFolder(const Contents& contents)
{
    return contents.formatId == specFormatId || descriptionIn(contents) ? nullptr : contents.folder;
}

Json readModelConfig(const Contents& contents)
{
    if (std::string text = recordedConfigText(contents); !text.empty()) {
        return readJson(*memorySource("the config in " + contents.path, std::move(text)));
    }
    const FolderPtr folder = describingFolder(contents);
    return folder && folder->hasFile(modelConfigName) ? readJson(*folder->open(modelConfigName)) : Json();
}

} // namespace ckptscope
