#include "core/formats/model_config.h"

#include "core/formats/spec.h"

namespace ckptscope {
namespace {

/// As describe_model.py writes it, whose "modules" no other writer has as a dict.
const Node* descriptionIn(const Contents& contents)
{
    const Node* metadata = contents.tree.child("__metadata__");
    const Node* modules = metadata ? metadata->child("modules") : nullptr;
    return contents.format == specFormat || (modules && modules->is(Node::Kind::Dict)) ? metadata : nullptr;
}

} // namespace

std::string recordedConfigText(const Contents& contents)
{
    const Node* description = descriptionIn(contents);
    const Node* config = description ? description->child("config") : nullptr;
    return config && config->is(Node::Kind::String) ? config->text : "";
}

FolderPtr describingFolder(const Contents& contents)
{
    return contents.format == specFormat || descriptionIn(contents) ? nullptr : contents.folder;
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
