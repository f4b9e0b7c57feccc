#include "core/formats/format.h"

#include "core/formats/peft/peft.h"

namespace ckptscope {
namespace {

void markAdapter(const Location& file, Contents& contents)
{
    if (file.file.starts_with("adapter_model.") && !file.file.ends_with(".json")) {
        contents.format = std::string(adapterFormat) + ", " + contents.format;
        contents.formatId = adapterFormatId;
    }
}

} // namespace

Format peftFormat()
{
    return {.id = adapterFormatId, .name = adapterFormat, .review = markAdapter};
}

} // namespace ckptscope
