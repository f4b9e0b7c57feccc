// Refusing to part a weight from its companions.

#include "core/export/verdict/hazards.h"
#include "core/io/error.h"
#include "core/remap/rules/lora/adapted_module.h"
#include "core/remap/rules/reparametrized.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace ckptscope {
namespace {

/// "LoRA tensor", "float8 scale".
std::string nounFor(const Companion& companion)
{
    if (companion.kind == CompanionKind::Quantization) {
        return fmt::format("{} scale", companion.scheme);
    }
    return fmt::format("{} tensor", companion.scheme);
}

Error stranded(const Plan& plan, const Companion& first, const std::vector<std::string>& keys)
{
    const auto error = [&](std::string_view result, const WayOut& remedy, std::string_view ifMeant) {
        return Error(ErrorKind::Refused, plan.checkpoint->path(),
                     fmt::format("{} would be left behind ({}), so the result would load {}",
                                 counted(std::ssize(keys), nounFor(first)), listSome(keys, 2), result),
                     remedy.then(fmt::format("Or use a model that has them; {}, add a drop rule for them", ifMeant)));
    };
    if (first.kind == CompanionKind::Adapter) {
        return error("but lack the fine-tuning",
                     !apply::lora::adapterPartOf(keys[0]) && first.role == CompanionRole::Other
                         ? WayOut("Merge them with the library that trained them")
                         : Remedy::MergeOwnPairs,
                     "to export the base weights");
    }
    if (first.kind == CompanionKind::Quantization) {
        return error("with unscaled weights", Remedy::Dequantize, "if they are not needed");
    }
    return error("with other weights than were trained",
                 WayOut(ruleThatFolds(first.scheme).empty()
                            ? "Fold them into their weights in PyTorch"
                            : fmt::format("Add a {} rule", ruleThatFolds(first.scheme))),
                 "if they are not needed");
}

/// A merge into one name of a tied tensor makes two weights of it, and a model with one key for both gets only one.
void refuseHalfOfBrokenTie(const Plan& plan, const Companions& companions)
{
    const std::vector<NamedTensor>& weights = plan.checkpoint->weights();
    std::unordered_map<const Recipe*, std::array<std::optional<size_t>, 2>> lostAndExported;
    for (const auto& [source, companion] : companions.all()) {
        if (companion.kind == CompanionKind::Adapter && companion.weight && plan.sources[source].folded) {
            lostAndExported.try_emplace(weights[*companion.weight].tensor.get());
        }
    }
    for (size_t source = 0; source < weights.size(); ++source) {
        const auto found = lostAndExported.find(weights[source].tensor.get());
        if (const SourceFate& fate = plan.sources[source];
            found == lostAndExported.end() || fate.dropped || (!fate.targets.empty() && !isExported(plan, source))) {
            continue;
        }
        found->second.at(isExported(plan, source) ? 1 : 0) = source;
        if (const auto [lost, exported] = found->second; lost && exported) {
            throw Error(
                ErrorKind::Refused, plan.checkpoint->path(),
                fmt::format("'{}' and '{}' were tied, and the adapter has made them differ, but the model has no key "
                            "for the first",
                            plan.sourceKey(*lost), plan.sourceKey(*exported)),
                "Use a model with tie_word_embeddings=False; if the first is not needed, add a drop rule for it");
        }
    }
}

} // namespace

void refuseStrandedFactors(const Plan& plan)
{
    const auto loadsAsItIs = [&plan](size_t source) {
        return isExported(plan, source) && !plan.sources[source].folded;
    };
    if (std::ranges::all_of(std::views::iota(size_t{0}, plan.sources.size()), loadsAsItIs)) {
        return; // which spares the search for companions
    }
    // A key that is filled or left out may be just the one that an adapter was trained for.
    const bool suppliesAll = plan.keys[Status::Matched] == std::ssize(plan.targets);
    const Companions companions(plan.checkpoint->weights());
    const Companion* first = nullptr;
    std::vector<std::string> keys;
    for (const auto& [source, companion] : companions.all()) {
        const SourceFate& fate = plan.sources[source];
        const bool isWeightUsed = !companion.weight || isExported(plan, *companion.weight) ||
                                  (companion.kind == CompanionKind::Adapter && !suppliesAll);
        if (companion.isNeeded() && isWeightUsed && !isExported(plan, source) && !fate.dropped && !fate.folded &&
            (!first || first->scheme == companion.scheme)) {
            first = first ? first : &companion;
            keys.push_back(plan.sourceKey(source));
        }
    }
    if (first) {
        throw stranded(plan, *first, keys);
    }
    refuseHalfOfBrokenTie(plan, companions);
}

void refuseStrandedFactors(const Checkpoint& donor, const std::vector<OutputTensor>& tensors)
{
    const auto written = recipesOf(tensors);
    std::unordered_set<std::string_view> outputKeys;
    for (const OutputTensor& output : tensors) {
        outputKeys.insert(output.key);
    }
    const std::vector<NamedTensor>& weights = donor.weights();
    const Companions companions(weights);
    for (const auto& [index, companion] : companions.all()) {
        // An adapter that is loaded over a filled base takes the place of the donor's own.
        const bool isReplaced = companion.kind == CompanionKind::Adapter && outputKeys.contains(weights[index].key);
        if (companion.isNeeded() && companion.weight && written.contains(weights[*companion.weight].tensor.get()) &&
            !written.contains(weights[index].tensor.get()) && !isReplaced) {
            throw Error(ErrorKind::Refused, donor.path(),
                        fmt::format("a weight would be filled from here without '{}', the {} that belongs to it",
                                    weights[index].key, nounFor(companion)),
                        "Fill from a merged or dequantized checkpoint");
        }
    }
}

} // namespace ckptscope
