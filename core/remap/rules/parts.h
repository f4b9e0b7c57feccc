#pragma once

#include "core/remap/rules/kind.h"

/// How split, concat and regroup settle the sizes and groups of fused parts, so that one rule suits a whole family.
namespace ckptscope::apply {

/// The config's heads at this key, if the rule asks for them.
std::optional<HeadCounts> configuredHeads(bool fromConfig, std::string_view key, WorkingSet& working);
/// The config's q, k and v take the place of the ratios. Throws an Error if the length does not divide so.
Shape sizesByRatio(int64_t length, Shape ratios, const std::optional<HeadCounts>& config);
/// With a head size, each group holds one head of the smallest part.
int64_t groupsOf(const Shape& sizes, int64_t groups, std::optional<int64_t> headSize,
                 const std::optional<HeadCounts>& config);

void checkGrouping(int64_t groups, std::optional<int64_t> headSize);
/// ", 2:1:1, head by head of 64".
std::string partsText(const Shape& ratios, std::optional<int64_t> headSize, bool fromConfig);

template <typename Fields>
FieldSpec ratiosField(Shape Fields::* member, std::string_view hint)
{
    return field(member, {"ratios", Type::Wholes, "R&atios", hint});
}

template <typename Fields>
FieldSpec groupSizeField(std::optional<int64_t> Fields::* member)
{
    return field(member, {"head_size", Type::Whole, "Or &head size", "gives the groups at any width"});
}

template <typename Fields>
FieldSpec fromConfigField(bool Fields::* member)
{
    return field(member, {"from_config", Type::Flag, "Prefer the heads of a con&fig, if there is one"});
}

} // namespace ckptscope::apply
