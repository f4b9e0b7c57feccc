#include "core/remap/rule.h"

#include "core/remap/funasr.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

bool changesTensors(const Rule& rule)
{
    return std::visit(Overloaded{[](const MapRule&) { return false; }, [](const DropRule&) { return false; },
                                 [](const KeepRule&) { return false; }, [](const ScopeMapRule&) { return false; },
                                 [](const auto&) { return true; }},
                      rule.action);
}

} // namespace ckptscope
