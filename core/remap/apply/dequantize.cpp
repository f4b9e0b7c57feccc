// dequantize: float8 weights times the scales beside them.

#include "core/io/error.h"
#include "core/remap/apply/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace ckptscope::apply {
namespace {

struct Scaled {
    Item* weight = nullptr;
    std::vector<const Item*> scales;
    bool hasZeroPoint = false;
};

/// The block lengths that could give this many scales: an even share, or a power of two that leaves a short block.
std::set<int64_t> possibleLengths(int64_t length, int64_t scales)
{
    if (scales <= 1 || scales >= length) {
        return {scales <= 1 ? std::max<int64_t>(length, 1) : 1};
    }
    std::set<int64_t> lengths;
    if (length % scales == 0) {
        lengths.insert(length / scales);
    }
    if (const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>((length + scales - 1) / scales));
        power * (scales - 1) < length) {
        lengths.insert(power);
    }
    return lengths;
}

class Blocks {
public:
    Blocks(Shape stated, const std::vector<Scaled>& all) : m_stated(std::move(stated))
    {
        for (const Scaled& each : all) {
            const Shape& shape = each.weight->tensor->shape();
            const Shape& grid = each.scales[0]->tensor->shape();
            for (size_t dim = 0; dim < shape.size() && grid.size() == shape.size(); ++dim) {
                if (const auto lengths = possibleLengths(shape[dim], grid[dim]); grid[dim] > 1 && lengths.size() == 1) {
                    m_certain.insert(*lengths.begin());
                }
            }
        }
    }

    Shape blockOf(const Shape& shape, Shape grid) const
    {
        // Scales of a lower rank go with the leading dimensions: one for each row, or for each expert.
        const bool hasBlocks = grid.size() == shape.size();
        grid.resize(shape.size(), 1);
        if (!hasBlocks && !std::ranges::equal(grid, shape, [](int64_t scales, int64_t length) {
                return scales == 1 || scales == length;
            })) {
            unfit(fmt::format("its {} scales are not one for the tensor, for each row or for each block",
                              elementCount(grid)));
        }
        Shape block;
        for (size_t dim = 0; dim < shape.size(); ++dim) {
            const bool isBlocked = hasBlocks && grid[dim] > 1 && grid[dim] != shape[dim];
            block.push_back(isBlocked        ? lengthOf(shape[dim], grid[dim], shape.size() - dim)
                            : grid[dim] == 1 ? std::max<int64_t>(shape[dim], 1)
                                             : 1);
        }
        return block;
    }

private:
    int64_t lengthOf(int64_t length, int64_t scales, size_t fromEnd) const
    {
        if (fromEnd <= m_stated.size()) {
            return m_stated[m_stated.size() - fromEnd];
        }
        std::set<int64_t> lengths = possibleLengths(length, scales);
        if (lengths.size() > 1) {
            std::erase_if(lengths, [this](int64_t each) { return !m_certain.contains(each); });
        }
        if (lengths.size() != 1) {
            unfit(fmt::format("{} scales for a length of {} do not tell the size of a block; give the rule one, as in "
                              "\"block\": [128, 128]",
                              scales, length));
        }
        return *lengths.begin();
    }

    Shape m_stated;
    /// The lengths that other tensors leave no doubt about.
    std::set<int64_t> m_certain;
};

std::vector<Scaled> findScaled(Bench& bench, std::unordered_set<const Item*>& activationScales)
{
    std::vector<Item>& items = bench.items();
    const auto byKey = bench.itemsByKey();
    const auto collect = [&byKey](std::initializer_list<std::string> keys) {
        std::vector<const Item*> found;
        for (const std::string& key : keys) {
            for (auto [each, end] = byKey.equal_range(key); each != end; ++each) {
                found.push_back(each->second);
            }
        }
        return found;
    };
    std::vector<Scaled> all;
    for (Item& item : items) {
        const auto beside = [&item](std::string_view name) { return joinPath(parentPath(item.key), name); };
        // Whatever the name says, the stored value is the one to multiply by.
        Scaled scaled{&item, collect({item.key + "_scale", item.key + "_scale_inv",
                                      beside("scale_" + std::string(lastSegment(item.key)))})};
        if (!scaled.scales.empty() && (isFloat8(item.tensor->dtype()) || !isFloat(item.tensor->dtype()))) {
            scaled.hasZeroPoint = byKey.contains(item.key + "_zero_point");
            std::ranges::copy(collect({item.key + "_scale_2", item.key + "_global_scale"}),
                              std::back_inserter(scaled.scales));
            all.push_back(std::move(scaled));
            for (const Item* each : collect({beside("input_scale"), beside("input_scale_ub"), beside("scale_input"),
                                             beside("activation_scale"), item.key + "_activation_scale"})) {
                activationScales.insert(each);
            }
        } else if (!scaled.scales.empty() && lastSegment(item.key) == "weight") {
            bench.report(fmt::format("'{}' is {} and not float8, so '{}' is not applied", item.key,
                                     shortName(item.tensor->dtype()), scaled.scales[0]->key));
        }
    }
    return all;
}

} // namespace

void run(const DequantizeRule& rule, Bench& bench)
{
    std::unordered_set<const Item*> unneeded;
    const std::vector<Scaled> all = findScaled(bench, unneeded);
    const Blocks blocks(rule.block.empty() ? bench.float8Block() : rule.block, all);
    std::unordered_set<const Item*> used;
    for (const auto& [weight, scales, hasZeroPoint] : all) {
        try {
            if (!isFloat8(weight->tensor->dtype())) {
                unfit(fmt::format("it is {}, and only float8 can be dequantized", shortName(weight->tensor->dtype())));
            }
            if (scales.size() > 1 || hasZeroPoint) {
                unfit(hasZeroPoint ? "it has a zero point" : "it has two scale tensors");
            }
            for (const Item* item : {static_cast<const Item*>(weight), scales[0]}) {
                if (const Stage* earlier = lastRearrangement(*item)) {
                    unfit(fmt::format("rule {} has moved its values away from their scales; move this rule above it",
                                      earlier->rule + 1));
                }
            }
            const Shape block = blocks.blockOf(weight->tensor->shape(), scales[0]->tensor->shape());
            *weight = bench.derived({weight, scales[0]}, weight->key, op::Scale{block});
            bench.noteFolded(*scales[0]);
            used.insert(scales[0]);
        } catch (const Error& error) {
            bench.spoil(*weight, error.cause());
        }
    }
    if (all.empty()) {
        bench.report("there is no float8 weight with a weight_scale or weight_scale_inv beside it");
    }
    bench.consume(used, unneeded);
}

} // namespace ckptscope::apply
