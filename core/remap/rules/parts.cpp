#include "core/remap/rules/parts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptscope::apply {

std::optional<HeadCounts> configuredHeads(bool fromConfig, std::string_view key, WorkingSet& working)
{
    return fromConfig ? working.headsAt(key) : std::nullopt;
}

Shape sizesByRatio(int64_t length, Shape ratios, const std::optional<HeadCounts>& config)
{
    if (config && ratios.size() == 3) {
        ratios = {config->heads, config->keyValueHeads, config->keyValueHeads};
    }
    const int64_t sum = std::accumulate(ratios.begin(), ratios.end(), int64_t{0});
    if (length == 0 || length % sum != 0) {
        unfit(fmt::format("{} does not divide in the ratio {}", length, fmt::join(ratios, ":")));
    }
    std::ranges::for_each(ratios, [unit = length / sum](int64_t& size) { size *= unit; });
    return ratios;
}

int64_t groupsOf(const Shape& sizes, int64_t groups, std::optional<int64_t> headSize,
                 const std::optional<HeadCounts>& config)
{
    if (!headSize) {
        return groups;
    }
    const int64_t size = config ? config->headSize : *headSize;
    const int64_t smallest = std::ranges::min(sizes);
    if (smallest == 0 || smallest % size != 0) {
        unfit(fmt::format("{} does not divide into heads of {}", smallest, size));
    }
    return smallest / size;
}

void checkGrouping(int64_t groups, std::optional<int64_t> headSize)
{
    require(groups > 0, "the number of groups must be positive");
    require(headSize.value_or(1) > 0, "the head size must be positive");
    require(groups == 1 || !headSize, "give the groups or the head size, not both");
}

std::string partsText(const Shape& ratios, std::optional<int64_t> headSize, bool fromConfig)
{
    return (ratios.empty() ? "" : fmt::format(", as {}", fmt::join(ratios, ":"))) +
           (headSize ? fmt::format(", in heads of {}", *headSize) : "") + (fromConfig ? " or by the config" : "");
}

} // namespace ckptscope::apply
