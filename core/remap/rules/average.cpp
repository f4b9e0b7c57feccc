// average.

#include "core/io/error.h"
#include "core/remap/averaging.h"
#include "core/remap/companions.h"
#include "core/remap/rules/kind.h"
#include "core/tensor/arithmetic.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>

namespace ckptscope::apply {
namespace {

/// One of the checkpoints, and its tensors by their keys without its scope.
struct Member {
    std::string name;
    std::map<std::string_view, Item*> items{};
};

std::vector<Member> membersAmong(std::vector<Item>& items)
{
    std::vector<Member> members{{"the checkpoint"}};
    // In the order of their rules, which is that of their weights.
    std::map<std::string_view, size_t> firstSources;
    const auto scopeOf = [](std::string_view key) {
        return key.starts_with(sourceMark) ? key.substr(0, key.find('.')) : "";
    };
    for (const Item& item : items) {
        if (!scopeOf(item.key).empty() && !item.sources.empty()) {
            firstSources.emplace(scopeOf(item.key), item.sources[0]);
        }
    }
    std::ranges::for_each(firstSources, [&members](const auto& each) { members.push_back({std::string(each.first)}); });
    std::ranges::sort(members.begin() + 1, members.end(), {},
                      [&](const Member& member) { return firstSources[member.name]; });
    for (Item& item : items) {
        const auto found = std::ranges::find(members, scopeOf(item.key), &Member::name);
        const std::string_view key = std::string_view(item.key).substr(
            found == members.end() ? 0 : std::min(found->name.size() + 1, item.key.size()));
        if (!(found == members.end() ? members[0] : *found).items.emplace(key, &item).second) {
            unfit(fmt::format("two tensors are called '{}'", item.key));
        }
    }
    return members;
}

/// A safetensors file has only one name of a tied tensor. This gives `other` those that `holder` has.
void shareTiedNames(const Member& holder, Member& other)
{
    std::unordered_map<const Recipe*, Item*> twins;
    for (const auto& [key, item] : holder.items) {
        if (const auto twin = other.items.find(key); twin != other.items.end()) {
            twins.emplace(item->tensor.get(), twin->second);
        }
    }
    for (const auto& [key, item] : holder.items) {
        if (const auto twin = twins.find(item->tensor.get()); twin != twins.end()) {
            other.items.emplace(key, twin->second);
        }
    }
}

void requireKeysOf(const Member& holder, const Member& other)
{
    std::vector<std::string> lacking;
    for (const auto& [key, item] : holder.items) {
        if (!other.items.contains(key)) {
            lacking.emplace_back(key);
        }
    }
    if (!lacking.empty()) {
        unfit(fmt::format("{} lacks {} that {} has: {}", other.name, counted(std::ssize(lacking), "key"), holder.name,
                          listSome(lacking, 3)));
    }
}

bool isSummed(DType dtype)
{
    return isFloat(dtype) || dtype == DType::C64 || dtype == DType::C128;
}

void requireAlike(const Member& first, const Member& other)
{
    requireKeysOf(first, other);
    requireKeysOf(other, first);
    for (const auto& [key, item] : first.items) {
        const Recipe& own = *item->tensor;
        const Recipe& twin = *other.items.at(key)->tensor;
        if (own.presence() == Presence::Unreadable || twin.presence() == Presence::Unreadable) {
            const bool isOwn = own.presence() == Presence::Unreadable;
            unfit(fmt::format("'{}' cannot be read in {}: {}", key, (isOwn ? first : other).name,
                              (isOwn ? own : twin).reason()));
        }
        if (own.shape() != twin.shape() ||
            (own.dtype() != twin.dtype() && !(isFloat(own.dtype()) && isFloat(twin.dtype())))) {
            unfit(fmt::format("'{}' is {} {} in {}, and {} {} in {}", key, shapeText(own.shape()),
                              shortName(own.dtype()), first.name, shapeText(twin.shape()), shortName(twin.dtype()),
                              other.name));
        }
        if (own.presence() != twin.presence()) {
            unfit(
                fmt::format("'{}' has no values in {}", key, (own.presence() > twin.presence() ? first : other).name));
        }
    }
}

void checkCompanions(WorkingSet& working)
{
    const std::vector<Item>& items = working.items();
    const Companions companions(items);
    for (size_t index = 0; index < items.size(); ++index) {
        const auto& [key, dtype] = std::pair(items[index].key, items[index].tensor->dtype());
        const bool isUnsummedWeight = !isSummed(dtype) && (isComplex(dtype) || key.ends_with("weight"));
        if (companions.neededBy(index, CompanionKind::Quantization) || isFloat8(dtype) || isUnsummedWeight) {
            unfit(fmt::format("'{}' holds {} codes, whose average means nothing; dequantize each checkpoint first", key,
                              shortName(dtype)));
        }
        if (const Companion* companion = companions.at(index); companion && companion->isNeeded()) {
            working.report(fmt::format(
                "it averages the parts of {}, such as '{}', which is not the average of the weights that they make",
                companion->scheme, key));
        }
    }
}

op::Custom averaging(const Recipe& first, const std::vector<double>& weights)
{
    if (!isSummed(first.dtype())) { // a counter or a mask has no mean
        return {{first.shape()}, {"$0"}, [](const auto& inputs) { return inputs[0]; }, {}, true};
    }
    return {{first.shape()},
            {fmt::format("average($*, [{}])", fmt::join(weights, ", ")), R"(def average(tensors, weights):
    wide = [tensor.to(torch.promote_types(tensor.dtype, torch.float64)) for tensor in tensors]
    total = sum(weight * tensor for weight, tensor in zip(weights, wide)) if weights else sum(wide) / len(wide)
    return total.to(torch.promote_types(tensors[0].dtype, torch.float32))
)"},
            [weights](const auto& inputs) { return weightedSum(inputs, weights); },
            {},
            false,
            "average"};
}

void averageAll(const AverageRule& rule, WorkingSet& working)
{
    std::vector<Member> members = membersAmong(working.items());
    if (members.size() < 2) {
        unfit("there is no source to average with; add one above it, and leave its keys where they are");
    }
    if (!rule.weights.empty() && rule.weights.size() != members.size()) {
        unfit(fmt::format("it has {} for {} checkpoints", counted(std::ssize(rule.weights), "weight"), members.size()));
    }
    const std::span others = std::span(members).subspan(1);
    std::ranges::for_each(others, [&members](const Member& other) { shareTiedNames(other, members[0]); });
    for (Member& other : others) {
        shareTiedNames(members[0], other);
        requireAlike(members[0], other);
    }
    checkCompanions(working);
    std::vector<Item> averaged;
    for (const Item& item : working.items()) {
        if (const auto own = members[0].items.find(item.key); own != members[0].items.end()) {
            std::vector<const Item*> inputs;
            std::ranges::transform(members, std::back_inserter(inputs),
                                   [&item](const Member& member) { return member.items.at(item.key); });
            averaged.push_back(working.derived(inputs, item.key, averaging(*item.tensor, rule.weights)));
        } else { // seen only for a further name that the checkpoint lacks
            working.noteRemoval(item, true);
        }
    }
    working.items() = std::move(averaged);
}

/// The checkpoint alone would load, so any failure blocks the export.
void runAverage(const AverageRule& rule, WorkingSet& working)
{
    try {
        averageAll(rule, working);
    } catch (const Error& error) {
        working.block(error.cause());
    }
}

} // namespace

RuleKind averageKind()
{
    return {
        .name = "average",
        .summary = "average the checkpoint with its sources",
        .help = "Takes every source above it whose keys are still under its @ name. The first weight is the "
                "checkpoint’s. Integer and boolean tensors are the checkpoint’s own.",
        .blank = customRule<AverageRule>(),
        .fields = {field(&AverageRule::weights,
                         {"weights", Type::Reals, "&Weights", "the mean, or a sum such as 0.7, 0.3"})},
        .describe =
            [](const AverageRule& rule) {
                return rule.weights.empty() ? std::string("the mean")
                                            : fmt::format("weights {}", fmt::join(rule.weights, ", "));
            },
        .check =
            [](const AverageRule& rule) {
                require(std::ranges::all_of(rule.weights, [](double weight) { return std::isfinite(weight); }),
                        "the weights must be finite");
            },
        .run = runAverage,
    };
}

} // namespace ckptscope::apply
