#pragma once

#include <bit>
#include <cstring>
#include <string>

namespace ckptscope {

static_assert(std::endian::native == std::endian::little, "Values are copied between files and memory unswapped");

template <typename Number>
Number loadLittle(const void* bytes)
{
    Number number;
    std::memcpy(&number, bytes, sizeof number);
    return number;
}

template <typename Number>
void appendLittle(std::string& bytes, std::type_identity_t<Number> number)
{
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

} // namespace ckptscope
