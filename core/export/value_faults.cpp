#include "core/export/value_faults.h"

#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {

Error failureIn(const OutputTensor& output, const Error& error)
{
    const auto files = provenanceOf(*output.tensor).files;
    return Error(error.kind(), error.file(), fmt::format("while reading '{}': {}", output.key, error.cause()),
                 error.remedies())
        .in(files.empty() ? "" : *files.begin());
}

std::string damageWarning(const std::set<std::string>& files)
{
    return fmt::format(
        "Some weights may be wrong: the bytes of {} do not match their CRC, so they changed after saving",
        listSome(std::vector(files.begin(), files.end()), 3));
}

std::string overflowWarning(DType dtype, int64_t values, const std::vector<std::string>& keys)
{
    const char* name = dtype == DType::F16 ? "fp16" : dtype == DType::F32 ? "fp32" : "bf16";
    return fmt::format("{} overflowed {} and became infinite, in {}", counted(values, "value"), name, listSome(keys));
}

} // namespace ckptscope
