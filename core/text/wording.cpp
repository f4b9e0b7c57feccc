#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

std::string scaled(int64_t amount, std::span<const std::string_view> units)
{
    auto value = static_cast<double>(amount);
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < units.size(); ++unit) {
        value /= 1000;
    }
    return unit == 0 ? fmt::format("{}{}", amount, units[0]) : fmt::format("{:.1f}{}", value, units[unit]);
}

} // namespace

std::string counted(int64_t count, std::string_view noun)
{
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortCount(int64_t count)
{
    return scaled(count, std::to_array<std::string_view>({"", " K", " M", " B", " T"}));
}

std::string shortBytes(int64_t bytes)
{
    return scaled(bytes, std::to_array<std::string_view>({" B", " kB", " MB", " GB", " TB"}));
}

std::string listSome(std::span<const std::string> items, size_t most)
{
    const size_t shown = std::min(items.size(), most);
    const std::string list = fmt::format("{}", fmt::join(items.first(shown), ", "));
    return shown == items.size() ? list : fmt::format("{} and {} more", list, items.size() - shown);
}

} // namespace ckptscope
