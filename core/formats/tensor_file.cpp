#include "core/formats/tensor_file.h"

#include "core/formats/foreign.h"
#include "core/formats/table.h"

namespace ckptscope {

Contents readTensorFile(const SourcePtr& source)
{
    const Candidate file(source);
    try {
        if (const Format* format = tensorFileFormatOf(file)) {
            return format->read(file, true);
        }
    } catch (const Error& error) {
        throw error.in(source->name());
    }
    if (startsLikeJson(file.head())) {
        throw Error(ErrorKind::NotACheckpoint, source->name(), "it holds JSON where tensors should be",
                    "The download probably met an error message; fetch the file again");
    }
    throw foreignFile(file);
}

} // namespace ckptscope
