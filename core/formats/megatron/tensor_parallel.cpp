#include "core/formats/megatron/tensor_parallel.h"

#include "core/formats/megatron/rank_shapes.h"
#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/state_dict.h"
#include "core/tensor/pieces.h"
#include "core/tensor/unjoined.h"
#include "core/text/strings.h"

#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::megatron {
namespace {

enum class Split { Rows, FirstLinear, Columns, Replicated, Norm, Unknown };

Split splitOf(const std::string& name)
{
    // Grouped Transformer Engine layers put the expert's number after "weight". Each second line is from before Core.
    static const RE2 rows(
        R"((^|\.)(word_embeddings|output_layer|linear_qkv|eh_proj)\.(weight|bias)$|)"
        R"(^word_embeddings_for_head\.weight$|^lm_head\.bias$|attention\.(query|key_value|query_key_value)\.(weight|bias)$)");
    static const RE2 firstLinear(R"(\.linear_fc1\.(weight|bias)\d*$|)"
                                 R"(\.dense_h_to_4h\.(weight|bias)$)");
    static const RE2 columns(R"(\.(linear_proj|linear_fc2)\.weight\d*$|)"
                             R"((attention\.dense|\.dense_4h_to_h)\.weight$)");
    static const RE2 replicated(
        R"(\.(linear_proj|linear_fc2)\.bias\d*$|(position|tokentype)_embeddings\.weight$|\.router\.\w+$|)"
        R"((attention\.dense|\.dense_4h_to_h)\.bias$)");
    static const RE2 norm(R"((norm|(^|\.)ln_\w+)[._](weight|bias)$)");
    return RE2::PartialMatch(name, firstLinear)  ? Split::FirstLinear
           : RE2::PartialMatch(name, rows)       ? Split::Rows
           : RE2::PartialMatch(name, columns)    ? Split::Columns
           : RE2::PartialMatch(name, replicated) ? Split::Replicated
           : RE2::PartialMatch(name, norm)       ? Split::Norm
                                                 : Split::Unknown;
}

/// Why this weight's layout is one that the table above does not cover, if it is.
std::string uncoveredLayout(const std::string& name, int64_t ranks, const pickle::Object& args)
{
    const char* shards = contains(name, ".experts.") ? "expert_gtp_weight_remat_size" : "gtp_weight_remat_size";
    if (args.attribute(shards).integer > 1) {
        return std::string(shards) + " is above 1, so the ranks hold only shares of their own pieces";
    }
    const int64_t expertRanks = args.attribute("expert_tensor_parallel_size").integer;
    if (contains(name, ".experts.") && expertRanks > 0 && expertRanks != ranks) {
        return "expert_tensor_parallel_size differs from tensor_model_parallel_size";
    }
    if (ranks > 1 && contains(name, ".self_attention.") && args.attribute("multi_latent_attention").integer != 0) {
        return "the split of latent attention over tensor-parallel ranks is not recorded";
    }
    return ranks > 1 && contains(name, ".mixer.")
               ? "the split of a Mamba layer over tensor-parallel ranks is not recorded"
               : "";
}

Tensor knownReplica(const std::vector<Tensor>& pieces)
{
    return oneOfReplicas(pieces, Likeness::Drifting,
                         "it should be the same on every tensor-parallel rank, but they hold different values");
}

/// Constant pieces prove nothing by being equal, so they must be known to be whole.
Tensor provenReplica(const std::vector<Tensor>& pieces, bool isWhole)
{
    const std::string whyNot =
        "it may be split over the tensor-parallel ranks, and its name does not tell along which axis";
    const bool canTell = isWhole || pieces[0]->count() == 0 || pieces[0]->shape().empty() || !looksConstant(*pieces[0]);
    const Tensor replica = canTell ? oneOfReplicas(pieces, Likeness::LastBits, whyNot) : nullptr;
    return replica && !areSeenToDiffer(pieces, *replica) ? replica : unjoinedSlices(pieces, whyNot);
}

/// A norm of queries or keys may span one head, all heads, or only this rank's, as in InternViT and OLMo.
Tensor mergeNorm(const std::string& name, const std::vector<Tensor>& pieces, const pickle::Object& args,
                 bool spansModel)
{
    static const RE2 ofHeads(R"((^|\.)(q|k|kv|query|key)_\w*norm)");
    if (spansModel && !RE2::PartialMatch(name, ofHeads)) {
        return knownReplica(pieces);
    }
    return provenReplica(pieces, spansModel || pieces[0]->count() == args.attribute("kv_channels").integer);
}

/// Each rank holds [its gate rows; its up rows]. Plain concatenation would have the right shape and wrong values.
Tensor joinGated(const std::vector<Tensor>& pieces)
{
    const int64_t rows = pieces[0]->shape().empty() ? 1 : pieces[0]->shape()[0];
    if (rows % 2 != 0) {
        return unreadableLike(*pieces[0], "it should hold as many gate rows as up rows");
    }
    std::vector<Tensor> halves;
    for (const int64_t start : {int64_t{0}, rows / 2}) {
        for (const Tensor& piece : pieces) {
            halves.push_back(sliced(piece, 0, start, rows / 2));
        }
    }
    return concatenated(halves, 0);
}

Tensor joinSplit(Split split, const std::vector<Tensor>& pieces, std::optional<bool> isGated)
{
    if (!looksConstant(*pieces[0]) && looksAlike(*pieces[0], *pieces[1], Likeness::Exact)) {
        return unreadableLike(*pieces[0],
                              "its name says that it is split over the tensor-parallel ranks, but they hold "
                              "the same values");
    }
    if (split != Split::FirstLinear || pieces[0]->count() == 0) {
        return concatenated(pieces, split == Split::Columns ? 1 : 0);
    }
    if (!isGated) {
        return unreadableLike(*pieces[0], "no linear_fc2 of a fitting shape tells whether it has gate rows, which are "
                                          "joined in another order");
    }
    return *isGated ? joinGated(pieces) : concatenated(pieces, 0);
}

} // namespace

Tensor mergeInSurroundings(const std::string& name, const std::vector<Tensor>& pieces, const pickle::Object& args,
                           const Surroundings& surroundings)
{
    const Tensor& first = pieces[0];
    if (const std::string reason = uncoveredLayout(name, std::ssize(pieces), args); !reason.empty()) {
        return unreadableLike(*first, reason);
    }
    if (std::ranges::any_of(pieces, [&](const Tensor& piece) {
            return !piece || piece->shape() != first->shape() || piece->dtype() != first->dtype();
        })) {
        return unreadableLike(*first, "the tensor-parallel ranks disagree on its name, shape or type");
    }
    if (pieces.size() == 1 || first->dtype() == DType::Unknown) {
        return first;
    }
    const Split split = splitOf(name);
    // Forks of that time gated in ways of their own.
    if (contains(name, "dense_h_to_4h") && surroundings.isGated == true && args.attribute("swiglu").integer == 0) {
        return unjoinedSlices(pieces, "it has gate rows though args.swiglu is not set, so their order is not known");
    }
    const auto lost =
        std::ranges::find_if(pieces, [](const Tensor& piece) { return piece->presence() != Presence::Stored; });
    switch (split) {
    case Split::Rows:
    case Split::FirstLinear:
    case Split::Columns:
        return lost == pieces.end() ? joinSplit(split, pieces, surroundings.isGated)
                                    : concatenated(pieces, split == Split::Columns ? 1 : 0);
    case Split::Replicated: return knownReplica(pieces);
    case Split::Norm: return lost == pieces.end() ? mergeNorm(name, pieces, args, surroundings.spansModel) : *lost;
    case Split::Unknown: break;
    }
    return lost == pieces.end() ? provenReplica(pieces, false) : *lost;
}

Tensor mergeTensorParallel(const std::string& name, const std::vector<Tensor>& pieces, const pickle::Object& args)
{
    const auto isSet = [&args](const char* flag) { return args.attribute(flag).integer != 0; };
    const int64_t width = args.attribute("hidden_size").integer;
    if (contains(name, "linear_fc1") &&
        (isSet("moe_mlp_glu_interleave_size") || isSet("moe_shared_expert_glu_interleave_size"))) {
        return unreadableLike(*pieces[0], "its gate and up rows may be interleaved");
    }
    return mergeInSurroundings(name, pieces, args,
                               {.isGated = isSet("swiglu") || isSet("quick_geglu") || isSet("gated_linear_unit"),
                                .spansModel = width == 0 || pieces[0]->count() == width});
}

} // namespace ckptscope::megatron
