#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope {

/// Reads slabs as another floating type. It keeps its buffers between calls, so each thread needs its own.
class SlabConverter {
public:
    struct Slab {
        /// Lasts until the next read.
        std::span<const std::byte> bytes;
        /// Finite values that became infinite.
        int64_t overflows = 0;
    };

    /// `dtype` is the tensor's own, or both are floating. `throughBf16` rounds an fp32 result to bf16's precision.
    Slab read(const Recipe& tensor, int64_t first, int64_t count, DType dtype, bool throughBf16 = false);

private:
    std::vector<std::byte> m_stored;
    std::vector<std::byte> m_wide;
    std::vector<std::byte> m_narrow;
};

/// A box of a floating tensor, exactly.
std::vector<double> readDoubles(const Recipe& tensor, const Box& box);
/// A box of floats or of 8-bit integers, as fp32.
void readFloats(const Recipe& tensor, const Box& box, float* out);
/// Rounds as PyTorch does. `dtype` is floating, of 16 bits or more.
void storeDoubles(std::span<const double> values, DType dtype, std::byte* out);

/// For small tensors of indices and scales.
std::vector<int64_t> readIntegers(const Recipe& tensor, int64_t first, int64_t count);
std::vector<double> readReals(const Recipe& tensor, int64_t first, int64_t count);

} // namespace ckptscope
