// rope-permute.

#include "core/remap/rules/parts.h"
#include "core/remap/rules/transform.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

std::string describeRopePermute(const RopePermute& rope)
{
    const std::string heads = rope.heads      ? fmt::format(", {} heads", *rope.heads)
                              : rope.headSize ? fmt::format(", heads of {}", *rope.headSize)
                                              : "";
    return fmt::format(" to {}{}{}{}{}", rope.toHalves ? "halves" : "pairs", heads,
                       rope.rotarySize ? fmt::format(", {} rows from {}", *rope.rotarySize, rope.rotaryStart) : "",
                       partsText({}, {}, rope.fromConfig), alongText(rope.dim));
}

void checkRopePermute(const RopePermute& rope)
{
    require(!rope.heads || !rope.headSize, "give the number of heads or their size, not both");
    require(allPositive({rope.heads.value_or(1), rope.headSize.value_or(1)}), "heads must be positive");
    require(rope.rotarySize.value_or(2) > 0 && rope.rotarySize.value_or(2) % 2 == 0,
            "the rotary size must be even and positive");
    require(rope.rotaryStart == 0 || (rope.rotaryStart > 0 && rope.rotarySize), "a rotary start needs a rotary size");
}

op::Custom partialPermutation(const RopePermute& rope, const Shape& shape, size_t dim, int64_t headSize)
{
    const int64_t start = rope.rotaryStart;
    const int64_t size = *rope.rotarySize;
    if (headSize <= 0 || shape[dim] % headSize != 0 || start + size > headSize) {
        unfit(fmt::format("{} rows from {} do not lie within heads of {}", size, start, headSize));
    }
    Shape byHead = shape;
    byHead[dim] = headSize;
    byHead.insert(byHead.begin() + static_cast<ptrdiff_t>(dim), shape[dim] / headSize);
    const auto permute = [=](const std::vector<Tensor>& inputs) {
        const Tensor heads = reshaped(inputs[0], byHead);
        std::vector<Tensor> parts{
            sliced(heads, dim + 1, 0, start),
            perform(op::RopePermute{dim + 1, 1, rope.toHalves}, {sliced(heads, dim + 1, start, size)}),
            sliced(heads, dim + 1, start + size, headSize - start - size)};
        std::erase_if(parts, [dim](const Tensor& part) { return part->shape()[dim + 1] == 0; });
        return reshaped(concatenated(parts, dim + 1), shape);
    };
    const Json inverse{{"rule", "rope-permute"}, {"to", rope.toHalves ? "pairs" : "halves"},
                       {"head_size", headSize},  {"dim", dim},
                       {"rotary_size", size},    {"rotary_start", start}};
    return {{shape},
            {fmt::format("rope_in_part($0, {}, {}, {}, {}, {})", dim, headSize, start, size,
                         rope.toHalves ? "(-1, 2)" : "(2, -1)"),
             R"(def rope_in_part(tensor, dim, head_size, start, size, split):
    order = torch.arange(tensor.shape[dim]).view(-1, head_size)
    order[:, start : start + size] = order[:, start : start + size].unflatten(1, split).mT.flatten(1).clone()
    return tensor.index_select(dim, order.flatten())
)"},
            permute,
            inlineJson(inverse),
            true};
}

void permuteHeads(const RopePermute& given, MatchedTensor& tensor)
{
    const auto known = tensor.working().headsAt(tensor.key());
    RopePermute rope = given;
    if (rope.fromConfig && known) {
        rope.heads = rope.headSize = std::nullopt;
    }
    const int64_t length = tensor.shape()[tensor.dim(rope.dim)];
    if (!rope.heads && !rope.headSize && !known) {
        unfit("no config gives the size of its heads, so the rule must");
    }
    const int64_t headSize = rope.heads ? length / *rope.heads : rope.headSize ? *rope.headSize : known->headSize;
    if (!rope.heads && length % headSize != 0) {
        unfit(fmt::format("{} does not divide into heads of {}", length, headSize));
    }
    if (rope.rotarySize) {
        return tensor.change(partialPermutation(rope, tensor.shape(), tensor.dim(rope.dim), headSize));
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
                   dimField(&RopePermute::dim), fromConfigField(&RopePermute::fromConfig),
                   field(&RopePermute::rotarySize,
                         {"rotary_size", Type::Whole, "&Rows that rotate", "all of each head"}),
                   field(&RopePermute::rotaryStart, {"rotary_start", Type::Whole, "The &first of those", "0"})},
        .describe = describeRopePermute,
        .check = checkRopePermute,
        .change = permuteHeads,
    });
}

} // namespace ckptscope::apply
