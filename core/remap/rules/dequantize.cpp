// dequantize: float8 weights times the scales beside them.

#include "core/io/error.h"
#include "core/remap/companions.h"
#include "core/remap/rules/kind.h"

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
const Item& onlyScaleOf(size_t weight, const std::vector<Item>& items, const Companions& companions)
{
    const Item* scale = nullptr;
    for (const size_t index : companions.of(weight)) {
        const Companion& companion = *companions.at(index);
        if (companion.kind != CompanionKind::Quantization || !companion.isNeeded()) {
            continue;
        }
        if (!isFloat8(items[weight].tensor->dtype())) {
            unfit(fmt::format("it is {} with '{}' beside it, and only float8 can be dequantized",
                              shortName(items[weight].tensor->dtype()), items[index].key));
        }
        if (companion.role != CompanionRole::Scale || scale) {
            unfit(fmt::format("'{}' belongs to it, and only a single scale can be applied", items[index].key));
        }
        scale = &items[index];
    }
    if (!isFloat(scale->tensor->dtype())) {
        unfit(fmt::format("its scale '{}' is {}, and only floating scales can be applied", scale->key,
                          shortName(scale->tensor->dtype())));
    }
    for (const Item* item : {&items[weight], scale}) {
        if (const Stage* earlier = lastRearrangement(*item)) {
            unfit(fmt::format("rule {} has moved its values away from their scales; move this rule above it",
                              earlier->rule + 1));
        }
    }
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

/// A scheme may do more to a weight than its tensors show, such as rotate it.
void checkScheme(WorkingSet& working)
{
    const Node& config = working.config();
    if (const Node* transforms = findNode(config, "quantization_config.transform_config");
        transforms && !transforms->children.empty()) {
        working.block("config.json has a transform_config, so the weights are rotated as well as scaled");
    }
    constexpr std::array understood{"fp8", "fbgemm_fp8", "compressed-tensors", "modelopt"};
    if (const Node* method = findNode(config, "quantization_config.quant_method");
        method && std::ranges::count(understood, method->text) == 0) {
        working.report(fmt::format("config.json names the method '{}', which may do more than scale", method->text));
    }
}

void runDequantize(const DequantizeRule& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    const Companions companions(items);
    std::vector<Scaled> all;
    const Item* unscaled = nullptr;
    for (size_t index = 0; index < items.size(); ++index) {
        const Recipe& tensor = *items[index].tensor;
        try {
            if (companions.neededBy(index, CompanionKind::Quantization)) {
                all.push_back({&items[index], &onlyScaleOf(index, items, companions)});
            } else if (isFloat8(tensor.dtype()) && tensor.shape().size() >= 2 && !companions.at(index)) {
                unscaled = &items[index];
            }
        } catch (const Error& error) {
            working.makeUnreadable(items[index], error.cause());
        }
    }
    const Blocks blocks(rule.block.empty() ? working.float8Block() : rule.block, all);
    const std::set<std::string> byColumn = modulesScaledByColumn(all);
    std::unordered_set<const Item*> used;
    for (const Scaled& each : all) {
        try {
            const Item scale = linedUp(each, byColumn, working);
            const Shape block = blocks.blockOf(each.weight->tensor->shape(), scale.tensor->shape());
            *each.weight = working.derived({each.weight, &scale}, each.weight->key, op::Scale{block});
            working.noteFolded(*each.scale);
            used.insert(each.scale);
        } catch (const Error& error) {
            working.makeUnreadable(*each.weight, error.cause());
        }
    }
    std::unordered_set<const Item*> helpers;
    for (const auto& [index, companion] : companions.all()) {
        if (companion.role == CompanionRole::Doubtful) {
            const Item& weight = items[*companion.weight];
            working.report(fmt::format("'{}' is {} and not float8, so '{}' is not applied", weight.key,
                                       shortName(weight.tensor->dtype()), items[index].key));
        } else if (companion.kind == CompanionKind::Quantization && companion.role == CompanionRole::Helper) {
            helpers.insert(&items[index]);
        }
    }
    if (all.empty()) {
        working.report("there is no float8 weight with a scale beside it");
        return;
    }
    checkScheme(working);
    if (unscaled) {
        working.report(fmt::format("'{}' is float8 too, but has no scale beside it", unscaled->key));
    }
    working.consume(used, helpers);
}

std::string describeDequantize(const DequantizeRule& rule)
{
    return "float8 weights" + (rule.block.empty() ? "" : ", blocks of " + shapeText(rule.block));
}

void checkDequantize(const DequantizeRule& rule)
{
    require(rule.block.empty() || (rule.block.size() == 2 && allPositive(rule.block)),
            "a block is two positive numbers, its rows and its columns");
}

} // namespace

RuleKind dequantizeKind()
{
    return {
        .name = "dequantize",
        .summary = "apply float8 scales",
        .help = "Multiplies each float8 weight by its weight_scale or weight_scale_inv.",
        .blank = DequantizeRule(),
        .fields = {field(&DequantizeRule::block,
                         {"block", Type::Wholes, "&Block", "from the config or the shapes, such as 128, 128"})},
        .describe = describeDequantize,
        .check = checkDequantize,
        .run = runDequantize,
    };
}

} // namespace ckptscope::apply
