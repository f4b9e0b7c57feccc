// Float8 weights times the scales beside them.

#include "core/io/error.h"
#include "core/remap/companions.h"
#include "core/remap/rules/dequantize/scheme.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace ckptscope::apply {
namespace {

struct Scaled {
    Item* weight = nullptr;
    const Item* scale = nullptr;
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
            const Shape& grid = each.scale->tensor->shape();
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

/// Throws unless the weight is float8 codes times one tensor of floats, with nothing else to it.
const Item& onlyScaleOf(size_t weight, const std::vector<Item>& items, const Companions& companions,
                        const QuantizationSettings& settings)
{
    const Item* scale = nullptr;
    for (const size_t index : companions.of(weight)) {
        const Companion& companion = *companions.at(index);
        if (companion.kind != CompanionKind::Quantization || !companion.isNeeded()) {
            continue;
        }

        if (companion.role != CompanionRole::Scale || scale) {
            unfit(fmt::format("'{}' belongs to it, and only a single scale can be applied", items[index].key));
        }
        scale = &items[index];
    }
    // Other writers keep their exponents in tiles, which no shape shows.
    const bool hasPlainExponents = settings.method() == "fp8" || settings.method() == "compressed-tensors";
    if (!isFloat(scale->tensor->dtype()) && (scale->tensor->dtype() != DType::U8 || !hasPlainExponents)) {
        unfit(fmt::format("its scale '{}' is {}, and no config.json says that it holds plain exponents", scale->key,
                          shortName(scale->tensor->dtype())));
    }
    if (settings.method() == "compressed-tensors") {
        requireKnownCompression(settings);
    }
    requireUnmoved(items[weight]);
    requireUnmoved(*scale);
    return *scale;
}

/// The modules whose experts are stored [expert, in, out], as scales of shape [expert, 1, out] show.
std::set<std::string> modulesScaledByColumn(const std::vector<Scaled>& all)
{
    std::set<std::string> modules;
    for (const auto& [weight, scale] : all) {
        const Shape& shape = weight->tensor->shape();
        if (shape.size() == 3 && shape[2] > 1 && scale->tensor->shape() == Shape{shape[0], 1, shape[2]}) {
            modules.emplace(parentPath(weight->key));
        }
    }
    return modules;
}

/// The scale in a shape that lines up with the weight. FBGEMM gives that of down_proj as [expert, out, 1].
Item linedUp(const Scaled& scaled, const std::set<std::string>& byColumn, WorkingSet& working)
{
    const Shape& shape = scaled.weight->tensor->shape();
    if (shape.size() == 3 && shape[2] > 1 && scaled.scale->tensor->shape() == Shape{shape[0], shape[2], 1}) {
        if (byColumn.contains(std::string(parentPath(scaled.weight->key)))) {
            return working.derived({scaled.scale}, scaled.scale->key, op::Reshape{{shape[0], 1, shape[2]}});
        }
        if (shape[1] != shape[2]) {
            unfit("its scales are as many as its columns, but shaped as if for its rows");
        }
    }
    return *scaled.scale;
}

} // namespace

void applyFloat8Scales(const std::vector<size_t>& weights, const Shape& block, const Companions& companions,
                       const QuantizationSettings& settings, WorkingSet& working, std::unordered_set<const Item*>& used)
{
    std::vector<Item>& items = working.items();
    std::vector<Scaled> all;
    for (const size_t index : weights) {
        try {
            all.push_back({&items[index], &onlyScaleOf(index, items, companions, settings)});
        } catch (const Error& error) {
            working.makeUnreadable(items[index], error.cause());
        }
    }
    const Blocks blocks(block.empty() ? working.float8Block() : block, all);
    const std::set<std::string> byColumn = modulesScaledByColumn(all);
    for (const Scaled& each : all) {
        try {
            const Item scale = linedUp(each, byColumn, working);
            const Shape own = blocks.blockOf(each.weight->tensor->shape(), scale.tensor->shape());
            *each.weight = working.derived({each.weight, &scale}, each.weight->key, op::Scale{own});
            used.insert(each.scale);
        } catch (const Error& error) {
            working.makeUnreadable(*each.weight, error.cause());
        }
    }
}

} // namespace ckptscope::apply
