// What makes a rule impossible, whatever the keys are.

#include "core/remap/rule.h"

#include <algorithm>

namespace ckptscope {
namespace {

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

void check(const SplitRule& split)
{
    if (split.unstack && split.to.size() == 1) {
        require(split.syntax == Syntax::Segments, "numbering the parts needs the segments syntax");
        compileNumberingPattern(split.from, split.to[0]);
    } else {
        require(split.to.size() >= 2, "it needs a name for each part, and two or more");
        for (const std::string& part : split.to) {
            compilePattern(split.syntax, split.from, part);
            require(std::ranges::count(split.to, part) == 1, "two parts have one name");
        }
    }
    require(split.sizes.empty() || (split.sizes.size() == split.to.size() && allPositive(split.sizes)),
            "it needs one positive size for each part, or none");
    require(split.groups > 0, "the number of groups must be positive");
}

void check(const JoinRule& join)
{
    require(!join.from.empty(), "it needs the parts to join");
    for (const std::string& part : join.from) {
        compilePattern(join.syntax, part, join.to);
    }
    require(join.groups > 0, "the number of groups must be positive");
}

void check(const Transpose& transpose)
{
    require(transpose.dims.size() == 2 && transpose.dims[0] != transpose.dims[1], "it swaps two different dimensions");
    require(transpose.order.empty() || transpose.dims == Transpose().dims, "give the dims or the order, not both");
    for (int64_t dim = 0; dim < std::ssize(transpose.order); ++dim) {
        require(std::ranges::count(transpose.order, dim) == 1, "the order must have each dimension once, from 0");
    }
}

void check(const Reshape& reshape)
{
    const Shape shape = reshape.shape.value_or(Shape());
    require(std::ranges::count(shape, -1) <= 1 &&
                std::ranges::all_of(shape, [](int64_t size) { return size > 0 || size == -1; }),
            "the sizes must be positive, but for one -1");
}

void check(const SwapHalves& /*swap*/) {}

void check(const RopePermute& rope)
{
    require(!rope.heads || !rope.headSize, "give the number of heads or their size, not both");
    require(allPositive({rope.heads.value_or(1), rope.headSize.value_or(1)}), "heads must be positive");
}

void check(const Resize& resize)
{
    require(resize.size.value_or(1) > 0, "the size must be positive");
}

} // namespace

void validate(const Rule& rule)
{
    std::visit(
        Overloaded{[](const MapRule& map) {
                       require(map.copy || !map.original, "only a copy can take the keys as saved");
                       compilePattern(map.syntax, map.from, map.to);
                   },
                   [](const DropRule& drop) { compilePattern(drop.syntax, drop.keys); },
                   [](const KeepRule& keep) { compilePattern(keep.syntax, keep.keys); }, [](const ScopeMapRule&) {},
                   [](const SplitRule& split) { check(split); }, [](const JoinRule& join) { check(join); },
                   [](const TransformRule& each) {
                       compilePattern(each.syntax, each.keys);
                       std::visit([](const auto& transform) { check(transform); }, each.transform);
                   },
                   [](const MergeLoraRule& lora) {
                       require(lora.adapter || lora.settings.alpha > 0,
                               "it needs a positive alpha for the pairs in the checkpoint, or an adapter folder");
                       require(!lora.adapter || (lora.settings == LoraSettings() && lora.name.empty()),
                               "an adapter folder has its own settings, so give no others");
                   },
                   [](const DequantizeRule& dequantize) {
                       require(dequantize.block.empty() ||
                                   (dequantize.block.size() == 2 && allPositive(dequantize.block)),
                               "a block is two positive numbers, its rows and its columns");
                   }},
        rule.action);
}

} // namespace ckptscope
