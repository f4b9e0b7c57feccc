// Averaged weights that were saved as a list, or without the dots in their names.

#include "core/io/error.h"
#include "core/remap/averaged_copy.h"
#include "core/remap/rule_json.h"
#include "core/remap/sources.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <utility>

namespace ckptscope::suggest {
namespace {

std::vector<NamedTensor> namedItems(const Pairing& pairing)
{
    std::vector<NamedTensor> tensors;
    std::ranges::transform(pairing.items(), std::back_inserter(tensors),
                           [](const Item& item) { return NamedTensor{item.key, item.tensor}; });
    return tensors;
}

std::set<std::string> unnamedScopes(const Pairing& pairing)
{
    std::set<std::string> scopes;
    for (const size_t item : pairing.freeItems()) {
        const std::string_view key = pairing.items()[item].key;
        const std::string_view name = lastSegment(key);
        const std::string_view saved =
            pairing.items()[item].sources.empty() ? key : pairing.plan().sourceKey(pairing.items()[item].sources[0]);
        const bool isListed =
            parseNatural(name) && (lastSegment(parentPath(saved)) == shadowListName ||
                                   (saved == name && lastSegment(pairing.plan().checkpoint->root()) == shadowListName));
        if (isListed || (name.ends_with("weight") && name != "weight" && !name.ends_with("_weight") &&
                         Lexicon::get().isSecondCopy(lastSegment(parentPath(key))))) {
            scopes.emplace(parentPath(key));
        }
    }
    return scopes;
}

/// A safetensors file sorts its keys. This follows the list's shapes from module to module instead, and gives up where
/// modules of one shape differ by more than their numbers.
std::vector<size_t> orderByShapes(const std::vector<NamedTensor>& targets, std::vector<size_t> parameters,
                                  const std::vector<Shape>& shapes)
{
    std::ranges::stable_sort(parameters, [&](size_t first, size_t second) {
        const std::string_view own = parentPath(targets[first].key);
        const std::string_view other = parentPath(targets[second].key);
        return own == other ? lastSegment(targets[first].key) > lastSegment(targets[second].key)
                            : naturalLess(own, other);
    });
    std::map<std::vector<Shape>, std::vector<std::span<const size_t>>, std::greater<>> modules;
    for (auto first = parameters.begin(); first != parameters.end();) {
        const auto end = std::find_if(first, parameters.end(), [&](size_t each) {
            return parentPath(targets[each].key) != parentPath(targets[*first].key);
        });
        std::vector<Shape> own;
        std::transform(first, end, std::back_inserter(own),
                       [&targets](size_t each) { return targets[each].tensor->shape(); });
        modules[own].emplace_back(std::exchange(first, end), end);
    }
    const auto withoutDigits = [&targets](std::span<const size_t> module) {
        std::string key = targets[module[0]].key;
        std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
        return key;
    };
    std::vector<size_t> order;
    while (order.size() < shapes.size()) {
        const auto rest = std::span(shapes).subspan(order.size());
        const auto next = std::ranges::find_if(modules, [&rest](const auto& each) {
            return !each.second.empty() && std::ranges::mismatch(each.first, rest).in1 == each.first.end();
        });
        if (next == modules.end() || std::ranges::count(next->second, withoutDigits(next->second[0]), withoutDigits) !=
                                         std::ssize(next->second)) {
            unfit("the model's keys are sorted, so it does not show their order; give a model from Python or a torch "
                  "file");
        }
        std::ranges::copy(next->second[0], std::back_inserter(order));
        next->second.erase(next->second.begin());
    }
    return order;
}

std::vector<size_t> parametersInOrder(const Pairing& pairing, const AveragedCopy& copy)
{
    const std::vector<NamedTensor>& targets = pairing.targets();
    std::vector<size_t> free = pairing.freeTargets();
    if (copy.layout == CopyLayout::Dotless) {
        return free;
    }
    std::erase_if(free, [&targets](size_t each) {
        return isStale(targets[each].key, *targets[each].tensor) || contains(targets[each].key, ".running_");
    });
    const auto keyOf = [&targets](size_t each) { return std::string_view(targets[each].key); };
    if (!std::ranges::is_sorted(free, {}, keyOf)) {
        return free;
    }
    std::vector<Shape> shapes;
    std::ranges::transform(copy.weights, std::back_inserter(shapes),
                           [&pairing](size_t item) { return pairing.items()[item].tensor->shape(); });
    return orderByShapes(targets, std::move(free), shapes);
}

/// Returns false if the checkpoint has no live weights for it.
bool offerInPlaceOfLive(Pairing& pairing, const AveragedCopy& copy, const std::vector<NamedTensor>& tensors)
{
    std::vector<size_t> live(tensors.size());
    std::iota(live.begin(), live.end(), 0);
    std::erase_if(live, [&](size_t item) { return isWithin(tensors[item].key, copy.scope); });
    try {
        pairAveragedCopy(copy, tensors, tensors, live, [](size_t /*averaged*/, size_t /*live*/) { return 0.0; });
    } catch (const Error&) {
        return false;
    }
    std::vector<size_t> all = copy.weights;
    all.insert(all.end(), copy.counters.begin(), copy.counters.end());
    const std::string& saved = pairing.plan().sourceKey(pairing.items()[all[0]].sources.at(0));
    const auto [position, source] = firstPlaceFor(pairing.plan().rules, saved);
    const Rule rule = parseRule({{"rule", "use-ema"}, {"from", parentPath(saved)}, {"source", source}});
    pairing.add({Cause::SecondCopy,
                 Confidence::Question,
                 "The checkpoint has both live and averaged weights, and the files cannot say which you want",
                 {{.fix = {"Stay with the live weights"}, .dropped = all},
                  {{.label = "Load the averaged weights", .rules = {rule}, .position = position}}},
                 all});
    return true;
}

void linkToModel(Pairing& pairing, const AveragedCopy& copy, const std::vector<NamedTensor>& tensors)
{
    const std::vector<size_t> pairs =
        pairAveragedCopy(copy, tensors, pairing.targets(), parametersInOrder(pairing, copy));
    const bool isList = copy.layout == CopyLayout::List;
    Option option{{"Load the averaged weights"}};
    for (size_t index = 0; index < pairs.size(); ++index) {
        option.links.push_back({{copy.weights[index]}, {pairs[index]}});
    }
    pairing.add({Cause::Renamed,
                 isList ? Confidence::Question : Confidence::Certain,
                 isList ? "These averaged weights are a list in the order of parameters(), and there are no live "
                          "weights to check that order by"
                        : "These averaged weights have the model's names without the dots",
                 {option}});
    if (!copy.counters.empty()) {
        pairing.add(dropping(Cause::NotInModel, Confidence::Certain, "These only serve the averaging", copy.counters));
    }
}

} // namespace

void explainUnnamedAverages(Pairing& pairing)
{
    const std::set<std::string> scopes = unnamedScopes(pairing);
    const std::vector<NamedTensor> tensors = scopes.empty() ? std::vector<NamedTensor>() : namedItems(pairing);
    for (const std::string& scope : scopes) {
        AveragedCopy copy;
        try {
            copy = averagedCopyAt(tensors, scope);
            const auto isFree = [&pairing](size_t item) { return pairing.isFreeItem(item); };
            if (std::ranges::all_of(copy.weights, isFree) && !offerInPlaceOfLive(pairing, copy, tensors)) {
                linkToModel(pairing, copy, tensors);
            }
        } catch (const Error& error) {
            if (copy.layout == CopyLayout::List && !copy.weights.empty()) {
                pairing.add({Cause::SecondCopy,
                             Confidence::None,
                             "These averaged weights have no names, and " + error.cause(),
                             {},
                             copy.weights});
            }
        }
    }
}

} // namespace ckptscope::suggest
