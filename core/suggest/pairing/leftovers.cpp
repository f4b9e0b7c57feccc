// Keys that have no partner, or one that they cannot load into.

#include "core/model/model.h"
#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/pointing/generalise.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/outline/outline.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace ckptscope::suggest {
namespace {

using Indices = std::vector<size_t>;

bool isHead(const Meaning& meaning)
{
    return meaning.has("head") || (meaning.has("out") && !meaning.has("norm"));
}

/// Keys of one name and two shapes.
void explainShapes(Pairing& pairing)
{
    for (const auto& [item, target] : pairing.namesakes()) {
        if (!pairing.isFreeItem(item) || !pairing.isFreeTarget(target)) {
            continue;
        }
        const Outline& model = pairing.targetOutline();
        const auto& [key, wanted] = pairing.targets()[target];
        const Shape& saved = pairing.items()[item].tensor->shape();
        const Meaning meaning = Lexicon::get().meaningOf(key);
        const bool differsInRows = !wanted->hasShape() || onlyDifference(saved, wanted->shape()) == 0;
        const bool isInLayer = model.isInLayer(model.moduleOf(target));
        if (!isInLayer && meaning.has("position") && explainPositions(pairing, item, target)) {
            continue;
        }
        if (isInLayer) {
            pairing.add(keeping(Cause::OtherWidth, Confidence::None,
                                "These layers have a different width in the model; check its config", {target},
                                {item}));
        } else if (differsInRows && meaning.has("token")) {
            pairing.add(keeping(Cause::OtherShape, Confidence::None,
                                "The two vocabularies differ too much in size to be explained by added tokens",
                                {target}, {item}));
        } else if (differsInRows && (isHead(meaning) || model.moduleOf(target) + 1 == model.modules().size())) {
            pairing.add(keeping(Cause::NewHead, Confidence::Question,
                                "The model's head has a different number of outputs, which is usual for a new task",
                                {target}, {item}));
        } else {
            pairing.add(keeping(Cause::OtherShape, Confidence::None,
                                "The names agree, but no rule turns one shape into the other", {target}, {item}));
        }
    }
}

void explainNewAdapter(Pairing& pairing)
{
    const Companions companions(pairing.targets());
    const bool hasStrayAdapter =
        companions.has(CompanionKind::Adapter) && std::ranges::any_of(pairing.items(), [&pairing](const Item& item) {
            return isAdapterTensor(item.key) && !pairing.targetOf(static_cast<size_t>(&item - pairing.items().data()));
        });
    for (const auto& [target, companion] : companions.all()) {
        if (companion.kind == CompanionKind::Adapter && pairing.isFreeTarget(target)) {
            pairing.add(
                hasStrayAdapter
                    ? keeping(Cause::NewLora, Confidence::None,
                              "The checkpoint has an adapter too, but none of its keys correspond to these", {target})
                    : keeping(Cause::NewLora, Confidence::Certain,
                              "These belong to a new adapter, so a base checkpoint is not expected to have them",
                              {target}));
        }
    }
}

/// The free keys of one side, by the widest scope that has no other keys.
template <typename Keyed>
std::vector<std::pair<std::string, Indices>> byEmptyScope(const std::vector<Keyed>& keyed, const Indices& free,
                                                          const std::function<bool(size_t)>& isPaired)
{
    std::unordered_set<std::string_view> inhabited{""};
    for (size_t i = 0; i < keyed.size(); ++i) {
        std::string_view scope = parentPath(isPaired(i) ? std::string_view(keyed[i].key) : std::string_view());
        while (inhabited.insert(scope).second) {
            scope = parentPath(scope);
        }
    }
    constexpr size_t mostGroups = 12;
    std::vector<std::pair<std::string, Indices>> groups;
    for (const size_t index : free) {
        std::string_view scope(keyed[index].key);
        while (!inhabited.contains(parentPath(scope))) {
            scope = parentPath(scope);
        }
        const std::string name = allLayersPattern(scope, false).substr(1);
        auto group = std::ranges::find(groups, name, &std::pair<std::string, Indices>::first);
        if (group == groups.end()) {
            group = groups.size() <= mostGroups ? groups.insert(group, {groups.size() < mostGroups ? name : "", {}})
                                                : group - 1;
        }
        group->second.push_back(index);
    }
    return groups;
}

/// The rule that puts an averaged copy in the place of the weights that load, if their names allow one.
std::optional<Option> switchTo(const Pairing& pairing, const Indices& copy)
{
    const size_t largest =
        *std::ranges::max_element(copy, {}, [&](size_t item) { return pairing.items()[item].tensor->count(); });
    const Item& example = pairing.items()[largest];
    const std::string& key = pairing.plan().sourceKey(example.sources.at(0));
    std::optional<MapRule> best;
    for (size_t item = 0; item < pairing.items().size(); ++item) {
        const Item& live = pairing.items()[item];
        if (!pairing.targetOf(item) || live.sources.empty() || live.tensor->shape() != example.tensor->shape()) {
            continue;
        }
        std::string_view from = key;
        std::string_view to = pairing.plan().sourceKey(live.sources[0]);
        while (!from.empty() && !to.empty() && lastSegment(from) == lastSegment(to)) {
            from = parentPath(from);
            to = parentPath(to);
        }
        if (from.size() < parentPath(key).size() && (!best || from.size() + 1 < best->from.size())) {
            best = MapRule{.from = exactPattern(from, false), .to = escapePattern(to), .replace = true};
        }
    }
    if (!best) {
        return std::nullopt;
    }
    Option option{{.label = "Load the averaged copy instead", .position = 0}};
    option.fix.rules.push_back({*best});
    return option;
}

void explainSurplus(Pairing& pairing)
{
    const auto isPaired = [&pairing](size_t item) { return pairing.targetOf(item).has_value(); };
    int64_t paired = 0;
    for (size_t item = 0; item < pairing.items().size(); ++item) {
        paired += isPaired(item) ? 1 : 0;
    }
    for (const auto& [scope, items] : byEmptyScope(pairing.items(), pairing.freeItems(), isPaired)) {
        const bool hasSources =
            std::ranges::none_of(items, [&](size_t item) { return pairing.items()[item].sources.empty(); });
        if (paired > 0 && hasSources && std::ssize(items) * 2 > paired && Lexicon::get().isSecondCopy(scope)) {
            Explanation explanation =
                dropping(Cause::SecondCopy, Confidence::Question,
                         fmt::format("'{}' looks like an averaged copy of the weights that load, and the files "
                                     "cannot say which you want",
                                     scope),
                         items);
            explanation.options[0].fix.label = "Keep the live weights, and drop the copy";
            if (auto other = switchTo(pairing, items)) {
                explanation.options.push_back(std::move(*other));
            }
            pairing.add(std::move(explanation));
        } else if (scope.ends_with('}') && paired > 0) {
            pairing.add(dropping(Cause::OtherDepth, Confidence::None,
                                 "The checkpoint has more layers here than the model; the first ones load, which may "
                                 "not be the ones you want",
                                 items));
        } else {
            pairing.add(dropping(Cause::NotInModel, Confidence::None,
                                 scope.empty() ? "The model has nothing like these"
                                               : fmt::format("The model has nothing like '{}'", scope),
                                 items));
        }
    }
}

void explainMissing(Pairing& pairing)
{
    const auto isPaired = [&pairing](size_t target) { return pairing.itemOf(target).has_value(); };
    for (const auto& [scope, targets] : byEmptyScope(pairing.targets(), pairing.freeTargets(), isPaired)) {
        const Meaning meaning = Lexicon::get().meaningOf(scope);
        if (scope.ends_with('}')) {
            pairing.add(keeping(Cause::OtherDepth, Confidence::None,
                                "The model has more layers here than the checkpoint, and the files cannot say which, "
                                "if any, should fill them",
                                targets));
        } else if (isHead(meaning) && !contains(scope, "{")) {
            pairing.add(keeping(
                Cause::NewHead, Confidence::Question,
                fmt::format("'{}' looks like a new head, which starts from the model's own values", scope), targets));
        } else {
            pairing.add(keeping(Cause::NotInCheckpoint, Confidence::None,
                                scope.empty() ? "The checkpoint has nothing like these"
                                              : fmt::format("The checkpoint has nothing like '{}'", scope),
                                targets));
        }
    }
}

} // namespace

bool explainOtherWidth(Pairing& pairing)
{
    if (pairing.namesakes().size() * 4 < std::min(pairing.items().size(), pairing.targets().size()) ||
        pairing.namesakes().size() < 6) {
        return false;
    }
    Explanation explanation{Cause::OtherWidth, Confidence::None};
    for (const auto& [item, target] : pairing.namesakes()) {
        explanation.items.push_back(item);
        explanation.targets.push_back(target);
    }
    const auto& [item, target] = pairing.namesakes()[pairing.namesakes().size() / 2];
    explanation.why = fmt::format(
        "The model has the same layers with a different width, such as {} instead of {}; check its config",
        shapeText(pairing.targets()[target].tensor->shape()), shapeText(pairing.items()[item].tensor->shape()));
    pairing.add(std::move(explanation));
    return true;
}

void explainTheRest(Pairing& pairing)
{
    explainTies(pairing);
    explainShapes(pairing);
    for (const size_t item : pairing.freeItems()) {
        const Item& own = pairing.items()[item];
        // Batch norm makes up its counter when loading, so no error calls that missing.
        if (own.key.ends_with(".num_batches_tracked") && isFromError(pairing.plan().model)) {
            pairing.add(dropping(Cause::StaleBuffer, Confidence::Question,
                                 "An error never lists these counters as missing, so the model may well have them; "
                                 "without them it still loads, and counts from zero",
                                 {item}));
        } else if (isStale(own.key, *own.tensor)) {
            pairing.add(dropping(Cause::StaleBuffer, Confidence::Certain,
                                 "These buffers are not learned, and the model does not store them", {item}));
        }
    }
    explainNewAdapter(pairing);
    std::unordered_set<std::string_view> loadedScopes;
    for (size_t target = 0; target < pairing.targets().size(); ++target) {
        if (pairing.itemOf(target)) {
            loadedScopes.insert(parentPath(pairing.targets()[target].key));
        }
    }
    for (const size_t target : pairing.freeTargets()) {
        const auto& [key, tensor] = pairing.targets()[target];
        if (unwrapPeftKey(key).isOriginal) {
            pairing.add(keeping(Cause::Peft, Confidence::None,
                                "PEFT keeps the untrained original beside each module that it trains in full, and does "
                                "not save that original",
                                {target}));
        } else if (const auto rule = pairing.ruleThatDrops(target); rule && isStale(key, *tensor)) {
            pairing.add(keeping(Cause::NotInCheckpoint, Confidence::None,
                                fmt::format("Rule {} drops these buffers", *rule + 1), {target}));
        } else if (isStale(key, *tensor) &&
                   (!key.ends_with("num_batches_tracked") || loadedScopes.contains(parentPath(key)))) {
            pairing.add(keeping(Cause::StaleBuffer, Confidence::Certain,
                                "These buffers are not learned, and the model computes them itself", {target}));
        }
    }
    explainMissing(pairing);
    explainSurplus(pairing);
}

} // namespace ckptscope::suggest
