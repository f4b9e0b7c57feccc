#include "core/remap/rules/kind.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {

void require(bool holds, std::string_view why)
{
    if (!holds) {
        unfit(std::string(why));
    }
}

bool allPositive(const Shape& sizes)
{
    return std::ranges::all_of(sizes, [](int64_t size) { return size > 0; });
}

std::string patternText(const std::string& text, Syntax syntax)
{
    return syntax == Syntax::Regex ? "/" + text + "/" : syntax == Syntax::Prefix ? text + "…" : text;
}

std::string alongText(int64_t dim, int64_t groups)
{
    return (dim == 0 ? "" : fmt::format(", dim {}", dim)) + (groups == 1 ? "" : fmt::format(", {} groups", groups));
}

} // namespace ckptscope::apply
