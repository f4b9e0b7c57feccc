#pragma once

#include <cstdint>
#include <span>
#include <string_view>

/// The blocks of quantized values in GGUF files. Each decodes bit for bit as in the `gguf` package.
namespace ckptscope::kernels {

struct GgmlBlock {
    /// "Q4_K".
    std::string_view name;
    int64_t values = 0;
    int64_t bytes = 0;
    /// Of whole blocks.
    void (*decode)(std::span<const uint8_t> blocks, float* out) = nullptr;
};

/// Null for a type that has no decoder here.
const GgmlBlock* ggmlBlockNamed(std::string_view name);

} // namespace ckptscope::kernels
