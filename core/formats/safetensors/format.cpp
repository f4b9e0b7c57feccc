#include "core/formats/format.h"

#include "core/formats/safetensors/safetensors.h"

namespace ckptscope {

Format safetensorsFormat()
{
    return {
        .id = "safetensors",
        .name = "safetensors file",
        .endings = {".safetensors"},
        .isTensorFile = true,
        .claims = [](const Candidate& file) { return looksLikeSafetensors(file.head()); },
        .read = [](const Candidate& file, bool /*useMasters*/) { return readSafetensors(file.source()); },
    };
}

} // namespace ckptscope
