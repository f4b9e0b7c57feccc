// rope-permute.

#include "core/remap/rules/parts.h"
#include "core/remap/rules/transform.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

std::string describeRopePermute(const RopePermute& rope)
{
    const std::string heads = rope.heads      ? fmt::format(", {} heads", *rope.heads)
                              : rope.headSize ? fmt::format(", heads of {}", *rope.headSize)
                                              : "";
    return fmt::format(" to {}{}{}{}", rope.toHalves ? "halves" : "pairs", heads, partsText({}, {}, rope.fromConfig),
                       alongText(rope.dim));
}

void checkRopePermute(const RopePermute& rope)
{
    require(!rope.heads || !rope.headSize, "give the number of heads or their size, not both");
    require(allPositive({rope.heads.value_or(1), rope.headSize.value_or(1)}), "heads must be positive");
}

void permuteHeads(const RopePermute& given, MatchedTensor& tensor)
{
    const auto known = tensor.working().headsAt(tensor.key());
    const RopePermute rope =
        given.fromConfig && known ? RopePermute{.toHalves = given.toHalves, .dim = given.dim} : given;
    const int64_t length = tensor.shape()[tensor.dim(rope.dim)];
    if (!rope.heads && !rope.headSize && !known) {
        unfit("no config gives the size of its heads, so the rule must");
    }
    const int64_t headSize = rope.heads ? length / *rope.heads : rope.headSize ? *rope.headSize : known->headSize;
    if (!rope.heads && length % headSize != 0) {
        unfit(fmt::format("{} does not divide into heads of {}", length, headSize));
    }
    // No shape shows a wrong number of heads, so say it where a config can tell.
    if (known && known->headSize != headSize && length % std::max<int64_t>(headSize, 1) == 0) {
        tensor.working().report(
            fmt::format("it gives '{}' heads of {}, but the config says {}", tensor.key(), headSize, known->headSize));
    }
    if (known && known->isPartlyRotary) {
        tensor.working().report("it permutes whole heads, but the config says that only a part of each rotates");
    }
    tensor.change(op::RopePermute{tensor.dim(rope.dim), rope.heads ? *rope.heads : length / headSize, rope.toHalves});
}

} // namespace

RuleKind ropePermuteKind()
{
    return transformKind({
        .name = "rope-permute",
        .summary = "change the rotary layout of q and k",
        .help = "Meta’s code rotates neighbouring pairs, and transformers the two halves of a head. Both q and k need "
                "this.",
        .menuText = "Permute for Rotary Embeddings…",
        .blank = TransformRule{.transform = RopePermute()},
        .fields = {field(&RopePermute::toHalves, {.name = "to",
                                                  .type = Type::Choice,
                                                  .label = "&To",
                                                  .choices = {{"halves", "Halves, as in transformers", 1},
                                                              {"pairs", "Pairs, as in Meta’s code", 0}}}),
                   field(&RopePermute::headSize, {"head_size", Type::Whole, "&Head size", "from the config"}),
                   field(&RopePermute::heads, {"heads", Type::Whole, "Or number &of heads"}),
                   dimField(&RopePermute::dim), fromConfigField(&RopePermute::fromConfig)},
        .describe = describeRopePermute,
        .check = checkRopePermute,
        .change = permuteHeads,
    });
}

} // namespace ckptscope::apply
