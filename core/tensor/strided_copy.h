#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ckptscope {

/// One dimension of a copy, with steps in bytes.
struct CopyAxis {
    int64_t size;
    int64_t inStep;
    int64_t outStep;
};

/// Copies a run of bytes for each index of the axes, in tiles that fit the cache.
void copyStrided(std::vector<CopyAxis> axes, int64_t runBytes, const std::byte* in, std::byte* out);

} // namespace ckptscope
