#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

/// Numbers and lists as a sentence has them.
namespace ckptscope {

/// "1 key", "2 keys".
std::string counted(int64_t count, std::string_view noun);
/// "79.3 M".
std::string shortCount(int64_t count);
/// "1.5 GB".
std::string shortBytes(int64_t bytes);
/// "a, b, c and 4 more".
std::string listSome(std::span<const std::string> items, size_t most = 5);

} // namespace ckptscope
