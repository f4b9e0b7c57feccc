#include "core/suggest/pairing/fold_offers.h"

#include "core/remap/rule_json.h"
#include "core/remap/rules/reparametrized.h"
#include "core/suggest/fixes/selectors.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {

bool FoldOffers::note(const Kin& kin, bool isSaved, const Explanation& explanation)
{
    const auto& items = m_pairing.items();
    Json rule;
    std::vector<std::string> keys;
    for (const size_t item : explanation.items) {
        const Kin* own = m_items.of(item);
        if (isSaved && own && own->weight == item && !ruleThatFolds(own->scheme).empty()) {
            rule = {{"rule", ruleThatFolds(own->scheme)}};
            keys.push_back(computedWeightOf(items[item].key));
        } else if (!isSaved && !own &&
                   std::ranges::none_of(items[item].sources,
                                        [this](size_t source) { return m_saved.of(source) != nullptr; }) &&
                   kin.scheme == "weight norm") {
            const NamedTensor& gain = m_pairing.targets()[kin.members[kin.members[0] == kin.weight ? 1 : 0]];
            rule = gain.tensor->hasShape() ? unfoldingFor(gain.key, gain.tensor->shape()) : Json();
            keys.push_back(items[item].key);
        }
    }
    if (rule.is_null()) {
        return false;
    }
    Fold& fold = m_folds[inlineJson(rule)];
    fold.why =
        isSaved ? fmt::format("The checkpoint was saved with {}, so each of these weights has to be "
                              "computed from several tensors",
                              kin.scheme)
                : fmt::format("The model has weight norm{}, so each of these weights becomes a gain and a direction{}",
                              rule["dim"] == 0 ? "" : " with dim " + inlineJson(rule["dim"]),
                              rule["parametrization"] == true ? " in a parametrization" : "");
    fold.label = isSaved ? "Fold" : "Unfold";
    fold.keys.insert(keys.begin(), keys.end());
    fold.items.insert(explanation.items.begin(), explanation.items.end());
    fold.targets.insert(explanation.targets.begin(), explanation.targets.end());
    return true;
}

std::vector<Explanation> FoldOffers::explanations() const
{
    std::vector<Explanation> all;
    for (const auto& [text, fold] : m_folds) {
        Json rule = parseJson(text, {});
        // A fold acts only on reparametrized weights, and goes by the names that they will have.
        std::vector<std::string> others;
        for (size_t item = 0; item < m_pairing.items().size(); ++item) {
            const Kin* kin = m_items.of(item);
            const std::string& key = m_pairing.items()[item].key;
            if (rule.contains("dim") ? !lastSegment(key).starts_with("bias") : kin && kin->weight == item) {
                others.push_back(rule.contains("dim") ? key : computedWeightOf(key));
            }
        }
        std::erase_if(others, [&keys = fold.keys](const std::string& key) { return keys.contains(key); });
        Fix fix{.label = fold.label, .position = m_pairing.plan().rules.size()};
        for (const std::string& pattern : others.empty() ? std::vector<std::string>{rule.contains("dim") ? "**" : ""}
                                                         : patternsFor({fold.keys.begin(), fold.keys.end()}, others)) {
            rule["keys"] = pattern;
            fix.rules.push_back(parseRule(rule));
        }
        all.push_back({Cause::Reparametrized,
                       Confidence::Certain,
                       fold.why,
                       {{fix}},
                       {fold.items.begin(), fold.items.end()},
                       {fold.targets.begin(), fold.targets.end()}});
    }
    return all;
}

} // namespace ckptscope::suggest
