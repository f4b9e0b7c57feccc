// Pairs that the names alone give: the same key within wrappers.

#include "core/remap/lora_keys.h"
#include "core/suggest/outline/bare_key.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/strings.h"

#include <fmt/format.h>

namespace ckptscope::suggest {
namespace {

std::pair<Cause, std::string> explanationOf(const BareKey& from, const BareKey& to)
{
    if (contains(from.spelling, "_packed_") && to.spelling.empty()) {
        return {Cause::Spelling, "quantize_dynamic has put each weight and its bias into a tuple"};
    }
    if (from.spelling != to.spelling) {
        const bool isNorm = contains(from.spelling + to.spelling, "original");
        return {Cause::Spelling,
                isNorm ? "weight_norm is spelt weight_g and weight_v on one side, and as a parametrization on the other"
                       : "One side says gamma and beta where the other says weight and bias"};
    }
    if (from.hasPeft || to.hasPeft) {
        return {Cause::Peft,
                from.hasPeft && to.hasPeft
                    ? "PEFT leaves the adapter's name out of the keys when it saves, but the live model has that name "
                      "in its keys"
                    : fmt::format("PEFT has wrapped the {}, and added base_model.model and base_layer to its keys",
                                  from.hasPeft ? "checkpoint" : "model")};
    }
    return {Cause::Wrapper,
            fmt::format("The {} inside a wrapper, such as DDP, torch.compile or FSDP, that adds to its keys",
                        from.wrappers.size() > to.wrappers.size() ? "checkpoint was saved from" : "model is")};
}

} // namespace

BareKey bareKeyOf(const std::string& key)
{
    const Lexicon& lexicon = Lexicon::get();
    BareKey bare;
    bare.key.reserve(key.size());
    for (const std::string_view segment : split(key, '.')) {
        if (lexicon.wrappers.contains(segment)) {
            bare.wrappers.emplace_back(segment);
        } else {
            bare.key.append(bare.key.empty() ? "" : ".").append(segment);
        }
    }
    UnwrappedKey unwrapped = unwrapPeftKey(bare.key);
    if (const auto factor = loraFactorOf(unwrapped.key)) {
        unwrapped.key = fmt::format("{}.lora_{}{}", factor->module, factor->isEmbedding ? "embedding_" : "",
                                    factor->isA ? 'A' : 'B');
    }
    bare.hasPeft = unwrapped.key != bare.key;
    bare.isOriginal = unwrapped.isOriginal;
    bare.key = std::move(unwrapped.key);
    for (const auto& [spelling, usual] : lexicon.respellings) {
        if (bare.key.ends_with(spelling) && bare.key.ends_with("." + spelling)) {
            bare.key.replace(bare.key.size() - spelling.size(), spelling.size(), usual);
            bare.spelling = spelling;
        }
    }
    return bare;
}

void linkTwins(Pairing& pairing, const BareKeys::mapped_type& items, const BareKeys::mapped_type& targets,
               const std::optional<Explanation>& reason)
{
    const auto isClear = [](const BareKeys::mapped_type& twins) {
        return twins.size() == 1 || (twins.size() == 2 && twins[1].second.isOriginal);
    };
    if (!isClear(items) || !isClear(targets)) {
        return;
    }
    for (size_t i = 0; i < targets.size(); ++i) {
        const auto& [item, from] = items[std::min(i, items.size() - 1)];
        const auto [cause, why] =
            reason ? std::pair(reason->cause, reason->why) : explanationOf(from, targets[i].second);
        if (i < items.size() &&
            !linkPair(pairing, item, targets[i].first, cause, reason ? reason->confidence : Confidence::Certain, why)) {
            pairing.noteNamesakes(item, targets[i].first);
        } else if (i >= items.size() && pairing.targetOf(item)) {
            pairing.addLink(
                Cause::Peft, Confidence::Certain,
                "PEFT keeps two copies of each module that it trains in full, and both copies start from the same "
                "weights",
                {.items = {item}, .targets = {targets[i].first}, .isCopy = true, .original = *pairing.targetOf(item)});
        }
    }
}

void pairByName(Pairing& pairing)
{
    const BareKeys items = bareKeysOf(pairing.freeItems(), pairing.items());
    for (const auto& [key, targets] : bareKeysOf(pairing.freeTargets(), pairing.targets())) {
        if (const auto found = items.find(key); found != items.end()) {
            linkTwins(pairing, found->second, targets, std::nullopt);
        }
    }
}

} // namespace ckptscope::suggest
