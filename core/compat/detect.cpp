#include "core/compat/detect.h"

#include "core/formats/foreign.h"
#include "core/formats/table.h"

namespace ckptscope {

FileFormat detectFormat(const ByteSource& source)
{
    const Candidate file(SourcePtr(SourcePtr(), &source)); // borrows it
    const Format* format = tensorFileFormatOf(file);
    if (format && (format->id == "torch" || format->id == "safetensors")) {
        return format->id == "torch" ? FileFormat::Torch : FileFormat::Safetensors;
    }
    if (!startsLikeJson(file.head())) {
        throw foreignFile(file);
    }
    return FileFormat::Json;
}

bool isOfUnknownFormat(const Error& error)
{
    return error.remedies().offers(Remedy::GiveKnownFormat);
}

} // namespace ckptscope
