// regroup.

#include "core/remap/rules/parts.h"
#include "core/remap/rules/transform.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptscope::apply {
namespace {

struct Regrouping {
    bool toGrouped = false;
    Shape ratios{1, 1, 1};
    int64_t groups = 1;
    std::optional<int64_t> headSize{};
    Shape order{};
    int64_t dim = 0;
    bool fromConfig = false;
};

/// With every number that a config or a head size would give filled in.
struct SettledParts {
    Shape sizes;
    int64_t groups;
    Shape order;
};

Json inverseOf(const Regrouping& rule, const SettledParts& parts)
{
    const Shape order = inverseOrder(parts.order);
    Shape ratios;
    std::ranges::transform(parts.order, std::back_inserter(ratios),
                           [&parts](int64_t part) { return parts.sizes[part]; });
    Json json{{"rule", "regroup"},
              {"to", rule.toGrouped ? "plain" : "grouped"},
              {"ratios", inLowestTerms(ratios)},
              {"dim", rule.dim}};
    if (rule.headSize) {
        json["head_size"] = std::ranges::min(parts.sizes) / parts.groups;
        json["from_config"] = rule.fromConfig;
    } else {
        json["groups"] = parts.groups;
    }
    if (!std::ranges::is_sorted(order)) {
        json["order"] = order;
    }
    return json;
}

void regroupTensor(const Regrouping& rule, MatchedTensor& tensor)
{
    const size_t dim = tensor.dim(rule.dim);
    const auto config = configuredHeads(rule.fromConfig, tensor.key(), tensor.working());
    SettledParts parts{sizesByRatio(tensor.shape()[dim], rule.ratios, config), 1, rule.order};
    parts.groups = groupsOf(parts.sizes, rule.groups, rule.headSize, config);
    if (std::ranges::any_of(parts.sizes, [&parts](int64_t size) { return size % parts.groups != 0; })) {
        unfit(fmt::format("the sizes {} do not divide into {} groups", fmt::join(parts.sizes, ", "), parts.groups));
    }
    if (const auto known = tensor.working().headsAt(tensor.key());
        known && parts.sizes.size() == 3 && parts.groups > 1 && known->keyValueHeads != parts.groups) {
        tensor.working().report(fmt::format("it has {} groups, but the config gives '{}' {} key-value heads",
                                            parts.groups, tensor.key(), known->keyValueHeads));
    }
    if (parts.order.empty()) {
        parts.order.resize(parts.sizes.size());
        std::iota(parts.order.begin(), parts.order.end(), 0);
    }
    const int64_t before = rule.toGrouped ? 1 : parts.groups;
    const int64_t after = rule.toGrouped ? parts.groups : 1;
    const auto perform = [=](const std::vector<Tensor>& inputs) {
        std::vector<Tensor> cuts;
        for (const int64_t part : parts.order) {
            const int64_t start = std::accumulate(parts.sizes.begin(), parts.sizes.begin() + part, int64_t{0});
            cuts.push_back(
                ckptscope::perform(op::Cut{dim, start / before, parts.sizes[part] / before, before}, inputs));
        }
        return ckptscope::perform(op::Concat{dim, after}, cuts);
    };
    const TorchCode code{fmt::format("regroup($0, {}, {}, {}, groups=({}, {}))", dim, pythonTuple(parts.sizes),
                                     pythonTuple(parts.order), before, after),
                         R"(def regroup(tensor, dim, sizes, order, groups):
    before, after = groups
    parts = tensor.unflatten(dim, (before, -1)).split([size // before for size in sizes], dim + 1)
    parts = [parts[part].flatten(dim, dim + 1).unflatten(dim, (after, -1)) for part in order]
    return torch.cat(parts, dim + 1).flatten(dim, dim + 1)
)"};
    tensor.change(op::Custom{{tensor.shape()}, code, perform, inlineJson(inverseOf(rule, parts)), true});
}

void checkRegrouping(const Regrouping& rule)
{
    constexpr size_t mostParts = 64;
    require(rule.ratios.size() >= 2 && rule.ratios.size() <= mostParts && allPositive(rule.ratios),
            "it needs a positive ratio for each of 2 to 64 parts");
    checkGrouping(rule.groups, rule.headSize);
    require(rule.groups > 1 || rule.headSize || !rule.order.empty(), "it needs the groups, the head size or an order");
    for (int64_t part = 0; !rule.order.empty() && part < std::ssize(rule.ratios); ++part) {
        require(rule.order.size() == rule.ratios.size() && std::ranges::count(rule.order, part) == 1,
                "the order must have each part once, from 0");
    }
}

std::string describeRegrouping(const Regrouping& rule)
{
    return fmt::format(" to {}{}{}{}", rule.toGrouped ? "grouped" : "plain",
                       partsText(rule.ratios, rule.headSize, rule.fromConfig), alongText(rule.dim, rule.groups),
                       rule.order.empty() ? "" : fmt::format(", order {}", fmt::join(rule.order, " ")));
}

} // namespace

RuleKind regroupKind()
{
    return transformKind({
        .name = "regroup",
        .summary = "rearrange the parts of a fused tensor",
        .help = groupsHelp,
        .menuText = "Regroup Fused Parts…",
        .blank = customRule<Regrouping>(),
        .fields = {field(&Regrouping::toGrouped, {.name = "to",
                                                  .type = Type::Choice,
                                                  .label = "&To",
                                                  .choices = {{"plain", "Plain: all of q, of k, of v", 0},
                                                              {"grouped", "Grouped: q, k and v head by head", 1}}}),
                   ratiosField(&Regrouping::ratios, "1, 1, 1"), groupsField(&Regrouping::groups),
                   groupSizeField(&Regrouping::headSize),
                   field(&Regrouping::order, {"order", Type::Wholes, "New &order", "as they are"}),
                   dimField(&Regrouping::dim), fromConfigField(&Regrouping::fromConfig)},
        .describe = describeRegrouping,
        .check = checkRegrouping,
        .change = regroupTensor,
    });
}

} // namespace ckptscope::apply
