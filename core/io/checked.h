#pragma once

#include "core/io/error.h"

#include <cstdint>

namespace ckptscope {

// For sizes that come from a file. Counts and offsets are signed everywhere, as in PyTorch.

inline int64_t checkedAdd(int64_t left, int64_t right)
{
    int64_t sum = 0;
    if (__builtin_add_overflow(left, right, &sum)) {
        throw damaged({}, "a size overflows 64 bits");
    }
    return sum;
}

inline int64_t checkedMultiply(int64_t left, int64_t right)
{
    int64_t product = 0;
    if (__builtin_mul_overflow(left, right, &product)) {
        throw damaged({}, "a size overflows 64 bits");
    }
    return product;
}

/// Rounded up, and without overflow. `count` is not negative, and `by` is positive.
inline int64_t dividedUp(int64_t count, int64_t by)
{
    return count / by + (count % by > 0 ? 1 : 0);
}

} // namespace ckptscope
