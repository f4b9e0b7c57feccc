// A tied tensor that one side has under more names than the other.

#include "core/io/text.h"
#include "core/suggest/lexicon.h"
#include "core/suggest/outline.h"
#include "core/suggest/steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope::suggest {
namespace {

using Indices = std::vector<size_t>;

bool isTable(std::string_view key, const Recipe& tensor)
{
    const Shape& shape = tensor.shape();
    const Meaning meaning = Lexicon::get().meaningOf(key);
    constexpr int64_t smallVocabulary = 2000;
    const bool isNamedSo = meaning.has("token") || meaning.has("embed");
    return !meaning.has("position") && meaning.numbers.empty() &&
           (tensor.hasShape() ? shape.size() == 2 && (isNamedSo || (shape[0] > smallVocabulary && shape[0] > shape[1]))
                              : meaning.has("head") && isNamedSo && key.ends_with("weight"));
}

bool wasDropped(const Plan& plan, std::string_view key)
{
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (plan.sources[source].dropped && plan.sourceKey(source).ends_with(key)) {
            return true;
        }
    }
    return false;
}

void explainMissingTies(Pairing& pairing)
{
    std::unordered_map<const Recipe*, size_t> loadedTwins;
    Indices tables;
    for (size_t target = 0; target < pairing.targets().size(); ++target) {
        if (const auto& [key, tensor] = pairing.targets()[target]; pairing.itemOf(target)) {
            loadedTwins.emplace(tensor.get(), target);
            if (const Recipe& source = *pairing.items()[*pairing.itemOf(target)].tensor;
                source.shape().size() == 2 && !contains(templateOf(key), "#") && isTable(key, source)) {
                tables.push_back(target);
            }
        }
    }
    const auto copy = [&pairing](size_t from, size_t target) {
        return Link{.items = {*pairing.itemOf(from)}, .targets = {target}, .isCopy = true, .original = from};
    };
    for (const size_t target : pairing.freeTargets()) {
        const auto& [key, tensor] = pairing.targets()[target];
        if (const auto twin = loadedTwins.find(tensor.get()); twin != loadedTwins.end()) {
            pairing.addLink(Cause::TiedHead, Confidence::Certain,
                            "The model ties this to a key that loads, and a tied tensor is often saved only once",
                            copy(twin->second, target));
            continue;
        }
        Indices fitting;
        std::ranges::copy_if(tables, std::back_inserter(fitting), [&, &wanted = *tensor](size_t table) {
            return wanted.admits(pairing.targets()[table].tensor->shape());
        });
        const auto hasOwn = [target](const auto& namesakes) { return namesakes.second == target; };
        if (!fitting.empty() && (tensor->hasShape() || fitting.size() == 1) && isTable(key, *tensor) &&
            std::ranges::none_of(pairing.namesakes(), hasOwn) && !wasDropped(pairing.plan(), key)) {
            pairing.addLink(Cause::TiedHead, Confidence::Question,
                            fmt::format("It was not saved and has the shape of '{}', so it was probably tied to that",
                                        pairing.targets()[fitting[0]].key),
                            copy(fitting[0], target));
        }
    }
}

void explainSurplusTies(Pairing& pairing)
{
    constexpr std::string_view head = "lm_head.weight";
    const bool hasHead =
        std::ranges::any_of(pairing.targets(), [head](const NamedTensor& each) { return each.key.ends_with(head); });
    std::unordered_map<const Recipe*, size_t> loaded;
    for (size_t item = 0; item < pairing.items().size(); ++item) {
        if (pairing.targetOf(item)) {
            loaded.emplace(pairing.items()[item].tensor.get(), item);
        }
    }
    for (const size_t item : pairing.freeItems()) {
        const Item& surplus = pairing.items()[item];
        const auto isLike = [&](const auto& other) {
            return other.first->shape() == surplus.tensor->shape() &&
                   isTable(pairing.items()[other.second].key, *other.first);
        };
        if (loaded.contains(surplus.tensor.get())) {
            pairing.add(dropping(Cause::TiedHead, Confidence::Certain,
                                 "This is the same tensor as one that loads, and the model has it under one name only",
                                 {item}));
        } else if (surplus.key.ends_with(head) && !hasHead && !Lexicon::get().isSecondCopy(surplus.key) &&
                   std::ranges::any_of(loaded, isLike)) {
            pairing.add(dropping(Cause::TiedHead, Confidence::Question,
                                 "The model has no head of its own, so it uses the embedding; if this head was trained "
                                 "apart, that is lost",
                                 {item}));
        }
    }
}

} // namespace

void explainTies(Pairing& pairing)
{
    explainMissingTies(pairing);
    explainSurplusTies(pairing);
}

} // namespace ckptscope::suggest
