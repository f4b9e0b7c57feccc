// join-slices.

#include "core/formats/ranks/replicas.h"
#include "core/io/error.h"
#include "core/remap/rules/fused_slices.h"
#include "core/remap/rules/parts.h"
#include "core/tensor/fold.h"
#include "core/tensor/unjoined.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

struct SliceJoin {
    std::string keys{};
    Shape ratios{};
    bool fromConfig = false;
};

/// Unset where each slice is the whole.
std::optional<size_t> splitDimension(std::span<const Tensor> slices, const Shape& whole)
{
    if (std::ranges::all_of(slices, [&whole](const Tensor& slice) { return slice->shape() == whole; })) {
        return std::nullopt;
    }
    for (size_t dim = 0; dim < whole.size() && slices[0]->shape().size() == whole.size(); ++dim) {
        int64_t length = 0;
        const bool differsOnlyThere = std::ranges::all_of(slices, [&](const Tensor& slice) {
            Shape shape = slice->shape();
            length += std::exchange(shape[dim], whole[dim]);
            return shape == whole;
        });
        if (differsOnlyThere && length == whole[dim]) {
            return dim;
        }
    }
    unfit(fmt::format("its {} slices of {} do not add up to the model's {}", slices.size(),
                      shapeText(slices[0]->shape()), shapeText(whole)));
}

Tensor joinedPartByPart(std::span<const Tensor> slices, size_t dim, const Shape& ratios,
                        const std::optional<HeadCounts>& config)
{
    // As when there are more ranks than heads of keys and values.
    const auto isRepeated = [](const Tensor& first, const Tensor& second) {
        return first->count() > 0 && first->shape() == second->shape() && !looksConstant(*first) &&
               looksAlike(*first, *second, Likeness::Exact);
    };
    std::vector<Tensor> all;
    Shape starts(slices.size());
    for (size_t part = 0; part < ratios.size(); ++part) {
        for (size_t rank = 0; rank < slices.size(); ++rank) {
            const int64_t whole = slices[rank]->shape()[dim];
            const int64_t length = ratios.size() == 1 ? whole : sizesByRatio(whole, ratios, config)[part];
            all.push_back(sliced(slices[rank], dim, std::exchange(starts[rank], starts[rank] + length), length));
            if (rank == 1 && isRepeated(all[all.size() - 2], all.back())) {
                unfit("two ranks hold the same values where the model's shape says that they are split");
            }
        }
    }
    return concatenated(all, dim);
}

op::Custom sliceJoinOf(const SliceJoin& rule, const Item& item, std::span<const Tensor> slices, bool isFused,
                       WorkingSet& working)
{
    const Tensor expected = working.expected(item.key);
    if (!expected) {
        unfit("no model gives a shape for this name");
    }
    const std::optional<size_t> dim = splitDimension(slices, expected->shape());
    Tensor whole;
    std::string code = "$0[0]"; // in Python, it is the list of the slices
    if (!dim) {
        whole = isKeptPerRank(item.key)
                    ? slices[0]
                    : oneOfReplicas({slices.begin(), slices.end()}, Likeness::LastBits,
                                    "it has the model's shape on every rank, but not the same values");
    } else if (rule.ratios.empty() && isFused) {
        unfit("its name or its shape says that it fuses several parts; give their ratios if each rank has a share of "
              "every part, or else the ratio 1");
    } else {
        const Shape ratios = rule.ratios.empty() ? Shape{1} : rule.ratios;
        const auto config = configuredHeads(rule.fromConfig, item.key, working);
        whole = joinedPartByPart(slices, *dim, ratios, config);
        code = ratios.size() == 1
                   ? fmt::format("torch.cat($0, {})", *dim)
                   : fmt::format("torch.cat([part for parts in zip(*(each.split({0}, {1}) for each in $0)) for part in "
                                 "parts], {1})",
                                 pythonTuple(sizesByRatio(slices[0]->shape()[*dim], ratios, config)), *dim);
    }
    return {{expected->shape()}, {code}, [whole](const auto& /*inputs*/) { return whole; }};
}

void runSliceJoin(const SliceJoin& rule, WorkingSet& working)
{
    const auto pattern = working.pattern(Syntax::Segments, rule.keys.empty() ? "**" : rule.keys);
    const FusedSlices fused(working.modelKeys());
    std::vector<std::string> unknown;
    for (Item& item : working.items()) {
        const auto slices = UnjoinedTensor::partsOf(*item.tensor, UnjoinedTensor::Kind::Slices);
        if (slices.empty() || !pattern->matches(item.key)) {
            continue;
        }
        const std::optional<int> parts = fused.partsOf(item);
        const bool isFused = parts > 1;
        // Without a pattern, it leaves the fused ones to later rules, and what the model has no use for.
        if (rule.keys.empty() && working.modelKeys() && (isFused || !working.expected(item.key))) {
            continue;
        }
        try {
            item = working.derived({&item}, item.key, sliceJoinOf(rule, item, slices, isFused, working));
            if (!parts && rule.ratios.empty()) {
                unknown.push_back(item.key);
            }
        } catch (const Error& error) {
            working.report(fmt::format("it cannot join '{}': {}", item.key, error.cause()));
        }
    }
    if (!unknown.empty()) {
        working.report(
            fmt::format("it lays the slices of {} end to end, though neither names nor shapes show that nothing "
                        "is fused there; give those ratios in a rule above, or the ratio 1",
                        listSome(foldedNames(unknown))));
    }
}

void checkSliceJoin(const SliceJoin& rule)
{
    require(rule.ratios.size() <= 64 && allPositive(rule.ratios),
            "it takes a positive ratio for each of up to 64 parts");
    require(rule.ratios.empty() || !rule.keys.empty(), "with ratios, it needs the keys of the fused tensors");
    if (!rule.keys.empty()) {
        compilePattern(Syntax::Segments, rule.keys);
    }
}

} // namespace

RuleKind joinSlicesKind()
{
    return {
        .name = "join-slices",
        .summary = "join the ranks’ slices by the model’s shapes",
        .help = "For files that do not record how they were split. Give ratios if each rank holds a share of every "
                "part of a fused tensor. No shape shows whether this is so: see the code that saved the weights.",
        .blank = customRule<SliceJoin>(),
        .fields = {field(&SliceJoin::keys,
                         {"keys", Type::OptionalText, "&Keys", "all that are not fused", Completion::Checkpoint}),
                   ratiosField(&SliceJoin::ratios, "1, 1, 1 for q, k and v"), fromConfigField(&SliceJoin::fromConfig)},
        .describe =
            [](const SliceJoin& rule) {
                return (rule.keys.empty() ? "all that are not fused" : rule.keys) +
                       partsText(rule.ratios, {}, rule.fromConfig);
            },
        .check = checkSliceJoin,
        .run = runSliceJoin,
    };
}

} // namespace ckptscope::apply
