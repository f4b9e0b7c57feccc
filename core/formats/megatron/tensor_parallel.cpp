#include "core/formats/megatron/tensor_parallel.h"

#include "core/formats/state_dict.h"
#include "core/io/text.h"
#include "core/tensor/masters.h"
#include "core/tensor/pieces.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace ckptscope::megatron {
namespace {

enum class Split { Rows, Gated, Columns, Replicated, Unknown };

Split splitOf(const std::string& name, const pickle::Object& args)
{
    // Grouped Transformer Engine layers put the expert's number after "weight".
    static const RE2 rows(R"((^|\.)(word_embeddings|output_layer|linear_qkv)\.(weight|bias)$)");
    static const RE2 firstLinear(R"(\.linear_fc1\.(weight|bias)\d*$)");
    static const RE2 columns(R"(\.(linear_proj|linear_fc2)\.weight\d*$)");
    static const RE2 replicated(R"(\.(linear_proj|linear_fc2)\.bias\d*$|norm[._](weight|bias)$|)"
                                R"((position|tokentype)_embeddings\.weight$|\.router\.\w+$)");
    if (RE2::PartialMatch(name, firstLinear)) {
        const auto isSet = [&args](const char* flag) { return args.attribute(flag).integer != 0; };
        return isSet("swiglu") || isSet("quick_geglu") || isSet("gated_linear_unit") ? Split::Gated : Split::Rows;
    }
    return RE2::PartialMatch(name, rows)         ? Split::Rows
           : RE2::PartialMatch(name, columns)    ? Split::Columns
           : RE2::PartialMatch(name, replicated) ? Split::Replicated
                                                 : Split::Unknown;
}

/// Why this weight's layout is one that the table above does not cover, if it is.
std::string uncoveredLayout(const std::string& name, int64_t ranks, const pickle::Object& args)
{
    for (const auto& [key, value] : args.attributes()) {
        if (key->text.ends_with("_glu_interleave_size") && value->integer != 0 && contains(name, "linear_fc1")) {
            return key->text + " is set, so its gate and up rows are interleaved";
        }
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

/// Replicas may differ in their last bits. Constant pieces prove nothing: a split bias of zeros looks the same.
bool areReplicas(const std::vector<Tensor>& pieces)
{
    constexpr int64_t places = 16;
    constexpr float tolerance = 1.0F / 128;
    if (!isFloat(pieces[0]->dtype())) {
        return pieces[0]->shape().empty();
    }
    const std::vector<float> first = sampleOf(*pieces[0], places);
    const auto isClose = [](float a, float b) {
        return std::abs(a - b) <= tolerance * std::max(std::abs(a), std::abs(b)) + 1e-7F;
    };
    const bool isConstant =
        !pieces[0]->shape().empty() && std::ranges::adjacent_find(first, std::not_equal_to()) == first.end();
    return !isConstant && std::ranges::all_of(pieces, [&](const Tensor& piece) {
        return std::ranges::equal(sampleOf(*piece, places), first, isClose);
    });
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

} // namespace

Tensor mergeTensorParallel(const std::string& name, const std::vector<Tensor>& pieces, const pickle::Object& args)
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
    const auto lost =
        std::ranges::find_if(pieces, [](const Tensor& piece) { return piece->presence() != Presence::Stored; });
    switch (pieces.size() == 1 ? Split::Replicated : splitOf(name, args)) {
    case Split::Rows: return concatenated(pieces, 0);
    case Split::Gated: return joinGated(pieces);
    case Split::Columns: return concatenated(pieces, 1);
    case Split::Replicated: return first;
    case Split::Unknown: break;
    }
    return lost != pieces.end() ? *lost
           : areReplicas(pieces)
               ? first
               : unreadableLike(
                     *first,
                     "it may be split over the tensor-parallel ranks, and its name does not tell along which axis");
}

} // namespace ckptscope::megatron
