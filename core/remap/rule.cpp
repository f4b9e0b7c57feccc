#include "core/remap/rule.h"

#include "core/remap/funasr.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

std::string patternText(const std::string& text, Syntax syntax)
{
    return syntax == Syntax::Regex ? "/" + text + "/" : syntax == Syntax::Prefix ? text + "…" : text;
}

std::string alongText(int64_t dim, int64_t groups = 1)
{
    return (dim == 0 ? "" : fmt::format(", dim {}", dim)) + (groups == 1 ? "" : fmt::format(", {} groups", groups));
}

std::string transformText(const Transform& transform)
{
    return std::visit(
        Overloaded{[](const Transpose& transpose) {
                       return transpose == Transpose()  ? ""
                              : transpose.order.empty() ? fmt::format(", dims {}", fmt::join(transpose.dims, " and "))
                                                        : fmt::format(", order {}", fmt::join(transpose.order, " "));
                   },
                   [](const Reshape& reshape) { return reshape.shape ? " to " + shapeText(*reshape.shape) : ""; },
                   [](const SwapHalves& swap) { return alongText(swap.dim); },
                   [](const RopePermute& rope) {
                       return fmt::format(" to {}{}{}", rope.toHalves ? "halves" : "pairs",
                                          rope.heads      ? fmt::format(", {} heads", *rope.heads)
                                          : rope.headSize ? fmt::format(", heads of {}", *rope.headSize)
                                                          : "",
                                          alongText(rope.dim));
                   },
                   [](const Resize& resize) {
                       constexpr std::array paddings{", with zeros", ", with the mean", ", with the model's values"};
                       return (resize.size ? fmt::format(" to {}", *resize.size) : "") + alongText(resize.dim) +
                              (resize.padding ? paddings.at(static_cast<size_t>(*resize.padding)) : "");
                   }},
        transform);
}

std::string loraText(const MergeLoraRule& lora)
{
    return lora.adapter ? lora.adapter->path().string()
                        : fmt::format("{}alpha {}{}", lora.name.empty() ? "" : lora.name + ", ",
                                      lora.settings.alpha > 0 ? fmt::format("{}", lora.settings.alpha) : "to be given",
                                      lora.settings.rsLora ? ", rsLoRA" : "");
}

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

AdapterPath::AdapterPath(std::filesystem::path path)
    : m_path(std::move(path)), m_adapter(std::make_shared<Lazy<Adapter>>([path = m_path] { return openAdapter(path); }))
{
}

std::string_view kindName(const Rule& rule)
{
    // In the order of Transform.
    static constexpr std::array transforms{"transpose", "reshape", "swap-halves", "rope-permute", "resize"};
    return std::visit(Overloaded{[](const MapRule& map) { return map.copy ? "copy" : "map"; },
                                 [](const DropRule&) { return "drop"; }, [](const KeepRule&) { return "keep"; },
                                 [](const ScopeMapRule&) { return "scope-map"; },
                                 [](const SplitRule& split) { return split.unstack ? "unstack" : "split"; },
                                 [](const JoinRule& join) { return join.stack ? "stack" : "concat"; },
                                 [](const TransformRule& each) { return transforms.at(each.transform.index()); },
                                 [](const MergeLoraRule&) { return "merge-lora"; },
                                 [](const DequantizeRule&) { return "dequantize"; }},
                      rule.action);
}

std::string describe(const Rule& rule)
{
    return std::visit(
        Overloaded{[](const MapRule& map) {
                       return fmt::format("{}{} → {}{}", patternText(map.from, map.syntax),
                                          map.original ? " as saved" : "", map.to.empty() ? "(nothing)" : map.to,
                                          map.replace ? ", replacing" : "");
                   },
                   [](const DropRule& drop) { return patternText(drop.keys, drop.syntax); },
                   [](const KeepRule& keep) { return patternText(keep.keys, keep.syntax); },
                   [](const ScopeMapRule& scopeMap) { return scopeMapText(scopeMap); },
                   [](const SplitRule& split) {
                       return patternText(split.from, split.syntax) + " → " + alternativesText(split.to) +
                              alongText(split.dim, split.groups);
                   },
                   [](const JoinRule& join) {
                       return patternText(alternativesText(join.from), join.syntax) + " → " + join.to +
                              alongText(join.dim, join.groups);
                   },
                   [](const TransformRule& each) {
                       return patternText(each.keys, each.syntax) + transformText(each.transform);
                   },
                   [](const MergeLoraRule& lora) { return loraText(lora); },
                   [](const DequantizeRule& dequantize) {
                       return "float8 weights" +
                              (dequantize.block.empty() ? "" : ", blocks of " + shapeText(dequantize.block));
                   }},
        rule.action);
}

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

bool changesTensors(const Rule& rule)
{
    return std::visit(Overloaded{[](const MapRule&) { return false; }, [](const DropRule&) { return false; },
                                 [](const KeepRule&) { return false; }, [](const ScopeMapRule&) { return false; },
                                 [](const auto&) { return true; }},
                      rule.action);
}

} // namespace ckptscope
