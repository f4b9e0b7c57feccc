#include "core/formats/tensor_file.h"

#include "core/formats/detect.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch_file.h"
#include "core/io/error.h"

namespace ckptscope {

Contents readTensorFile(const SourcePtr& source)
{
    try {
        switch (detectFormat(*source)) {
        case FileFormat::Safetensors: return readSafetensors(source);
        case FileFormat::Torch: return readTorch(source);
        case FileFormat::Json: break;
        }
    } catch (const Error& error) {
        throw error.in(source->name());
    }
    throw Error(ErrorKind::NotACheckpoint, source->name(), "it holds JSON where tensors should be",
                "The download probably met an error message; fetch the file again");
}

} // namespace ckptscope
