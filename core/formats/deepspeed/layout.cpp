#include "core/formats/deepspeed/layout.h"

#include "core/io/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope::deepspeed {
namespace {

constexpr auto knownOptimizerStates = std::to_array<std::string_view>(
    {"base_optimizer_state", "base_optimizer_state_step", "clip_grad", "ds_version", "dynamic_loss_scale",
     "fp32_flat_groups", "group_paddings", "loss_scaler", "optimizer_state_dict", "overflow",
     "param_alignment_paddings", "param_slice_mappings", "partition_count", "single_partition_of_fp32_groups",
     "universal_checkpoint_info", "zero_stage"});

bool isGiven(const pickle::Object& value)
{
    return !value.is(pickle::Kind::None);
}

} // namespace

bool isPipelineRun(const pickle::Object& modelStates)
{
    return !modelStates["module"].is(pickle::Kind::Dict);
}

int64_t sequenceRanksOf(const pickle::Object& modelStates, const TagFiles& files)
{
    const int64_t count = modelStates["ds_config"]["sequence_parallel_size"].integer;
    const bool isWhole = modelStates["mp_world_size"].integer == 1 && !isPipelineRun(modelStates);
    return isWhole && files.parts > 1 && files.parts <= count && files.experts.empty() ? count : 1;
}

bool isSplitOverParts(const pickle::Object& modelStates, const TagFiles& files)
{
    const auto splitsTensors = [](const pickle::Entry& degree) {
        return degree.key->text != "pp_degree" && degree.value->integer > 1;
    };
    return (std::max(modelStates["mp_world_size"].integer, files.parts) > 1 && !isPipelineRun(modelStates)) ||
           std::ranges::any_of(modelStates["checkpoint_parallel_dimensions"].entries, splitsTensors) ||
           modelStates["ds_config"]["tensor_parallel"]["autotp_size"].integer > 1 ||
           std::ranges::any_of(files.layers, [](const auto& layer) { return layer.part > 0; });
}

std::string whyLayoutIsUnread(const pickle::Object& modelStates, bool isSplitUnrecorded)
{
    if (isGiven(modelStates["ds_autoep_layers"]) || isGiven(modelStates["autoep_layers"])) {
        return "its experts are laid out by AutoEP, which ckptscope does not know";
    }
    if (!isSplitUnrecorded) {
        return {};
    }
    return "it is split over tensor-parallel ranks (mp_rank_01 and on), and does not record where each piece belongs; "
           "convert it with ds_to_universal";
}

std::vector<std::string> unknownModelStates(const pickle::Object& modelStates)
{
    std::vector<std::string> names;
    for (const auto& [key, value] : modelStates.entries) {
        const std::string& name = key->text;
        const bool looksOwn =
            name.starts_with("ds_") || name.starts_with("param_") || name.starts_with("frozen_param_");
        const bool isKnown = name == "ds_config" || name == "ds_version" || name == "ds_autoep_layers" ||
                             name == "param_shapes" || name == "frozen_param_shapes" ||
                             name == "frozen_param_fragments";
        if (looksOwn && !isKnown && isGiven(*value)) {
            names.push_back(name);
        }
    }
    return names;
}

void requireKnownOptimizerState(const pickle::Object& state)
{
    for (const auto& [key, value] : state.entries) {
        if (isGiven(*value) && std::ranges::count(knownOptimizerStates, key->text) == 0) {
            throw Error(ErrorKind::Unsupported, {},
                        fmt::format("its optimizer state has '{}', which ckptscope does not know and which may change "
                                    "the layout; use the zero_to_fp32.py that DeepSpeed saved beside it",
                                    key->text));
        }
    }
}

} // namespace ckptscope::deepspeed
