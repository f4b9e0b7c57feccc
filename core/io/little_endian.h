#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <string>

namespace ckptscope {

static_assert(std::endian::native == std::endian::little, "Values are copied between files and memory unswapped");

template <typename Number>
Number loadLittle(const void* bytes)
{
    Number number;
    std::memcpy(static_cast<void*>(&number), bytes, sizeof number);
    return number;
}

/// Of an array that need not be aligned.
template <typename Number>
Number loadAt(const std::byte* numbers, size_t index)
{
    return loadLittle<Number>(numbers + index * sizeof(Number));
}

template <typename Number>
void appendLittle(std::string& bytes, std::type_identity_t<Number> number)
{
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

} // namespace ckptscope
