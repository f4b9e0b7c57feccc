// A tied tensor that one side has under more names than the other.

#include "core/suggest/outline/lexicon.h"
#include "core/suggest/outline/outline.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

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

/// The free items, whatever they are called, that have the shape of an embedding that loads and are not that tensor.
Indices separateHeads(const Pairing& pairing)
{
    const Lexicon& lexicon = Lexicon::get();
    const std::vector<Item>& items = pairing.items();
    std::map<Shape, Indices> free;
    for (const size_t item : pairing.freeItems()) {
        if (const Shape& shape = items[item].tensor->shape();
            shape.size() == 2 && isFloat(items[item].tensor->dtype())) {
            free[{std::max(shape[0], shape[1]), std::min(shape[0], shape[1])}].push_back(item);
        }
    }
    std::set<size_t> heads;
    for (size_t table = 0; table < items.size() && !free.empty(); ++table) {
        const Shape& shape = items[table].tensor->shape();
        const auto target = pairing.targetOf(table);
        const auto alike = target && shape.size() == 2
                               ? free.find({std::max(shape[0], shape[1]), std::min(shape[0], shape[1])})
                               : free.end();
        if (alike == free.end() || lexicon.meaningOf(items[table].key).has("'type") ||
            (!isTable(items[table].key, *items[table].tensor) &&
             !isTable(pairing.targets()[*target].key, *items[table].tensor))) {
            continue;
        }
        for (const size_t item : alike->second) {
            const std::string& key = items[item].key;
            const Meaning meaning = lexicon.meaningOf(key);
            const bool isOtherPart = !meaning.has("head") && !meaning.has("out") &&
                                     (meaning.has("embed") || meaning.has("mlp") || shape[0] == shape[1]);
            if (items[item].tensor != items[table].tensor && !isOtherPart && !meaning.has("attn") &&
                !lexicon.isSecondCopy(key)) {
                heads.insert(item);
            }
        }
    }
    return {heads.begin(), heads.end()};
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
    const Indices heads = separateHeads(pairing);
    const auto copy = [&pairing](size_t from, size_t target) {
        return Link{.items = {*pairing.itemOf(from)}, .targets = {target}, .isCopy = true, .original = from};
    };
    for (const size_t target : pairing.freeTargets()) {
        const auto& [key, tensor] = pairing.targets()[target];
        const auto twin = loadedTwins.find(tensor.get());
        const auto head = std::ranges::find_if(heads, [&, &wanted = *tensor](size_t item) {
            return pairing.isFreeItem(item) && wanted.hasShape() &&
                   wanted.admits(pairing.items()[item].tensor->shape());
        });
        if (head != heads.end() && (twin != loadedTwins.end() || isTable(key, *tensor))) {
            Explanation explanation{
                Cause::TiedHead,
                Confidence::Question,
                fmt::format("'{}' looks like a head that is stored apart from the embedding, so it may belong here",
                            pairing.items()[*head].key),
                {{{"Load it"}, {{{*head}, {target}}}}}};
            if (twin != loadedTwins.end()) {
                explanation.options.push_back({.fix = {"Use the embedding, and drop it"},
                                               .links = {copy(twin->second, target)},
                                               .dropped = {*head}});
            }
            pairing.add(std::move(explanation));
            continue;
        }
        if (twin != loadedTwins.end()) {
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
    std::unordered_set<const Recipe*> loaded;
    for (size_t item = 0; item < pairing.items().size(); ++item) {
        if (pairing.targetOf(item)) {
            loaded.insert(pairing.items()[item].tensor.get());
        }
    }
    for (const size_t item : pairing.freeItems()) {
        if (loaded.contains(pairing.items()[item].tensor.get())) {
            pairing.add(
                dropping(Cause::TiedHead, Confidence::Certain,
                         "This is a second name for a tensor that already loads, and the model has only the first name",
                         {item}));
        }
    }
    for (const size_t item : separateHeads(pairing)) {
        pairing.add(dropping(Cause::TiedHead, Confidence::Question,
                             fmt::format("'{}' looks like a head that is stored apart from the embedding, and the "
                                         "model has no key for it; if it was trained separately, that training is lost",
                                         pairing.items()[item].key),
                             {item}));
    }
}

} // namespace

void explainTies(Pairing& pairing)
{
    explainMissingTies(pairing);
    explainSurplusTies(pairing);
}

} // namespace ckptscope::suggest
