#include "core/suggest/pairing/unjoined_parts.h"

#include "core/remap/rule_json.h"
#include "core/remap/rules/fused_slices.h"
#include "core/suggest/fixes/selectors.h"
#include "core/suggest/outline/lexicon.h"
#include "core/tensor/unjoined.h"

#include <algorithm>
#include <numeric>

namespace ckptscope::suggest {
namespace {

/// Of a fused matrix, whose q is taken to be square unless a config says otherwise.
Shape likelyRatios(int parts, const Shape& shape)
{
    const int64_t width = shape.size() == 2 ? std::ranges::min(shape) : 0;
    const int64_t rest = shape.size() == 2 ? std::ranges::max(shape) - width : 0;
    if (parts != 3 || width == 0 || rest == 0 || rest % 2 != 0) {
        return Shape(parts, 1); // NOLINT(modernize-return-braced-init-list): braces would list the two
    }
    const int64_t unit = std::gcd(width, rest / 2);
    return {width / unit, rest / 2 / unit, rest / 2 / unit};
}

class UnjoinedParts {
public:
    explicit UnjoinedParts(Pairing& pairing) : m_pairing(pairing) {}

    std::set<size_t> explain()
    {
        std::vector<size_t> flat;
        std::vector<size_t> plain;
        // By their ratios, and whether their names are those of a layout that goes head by head.
        std::map<std::pair<Shape, bool>, std::vector<size_t>> fused;
        std::optional<apply::FusedSlices> signs;
        for (size_t index = 0; index < m_pairing.items().size(); ++index) {
            const Item& item = m_pairing.items()[index];
            if (!UnjoinedTensor::partsOf(*item.tensor, UnjoinedTensor::Kind::Flattened).empty()) {
                flat.push_back(index);
            } else if (!UnjoinedTensor::partsOf(*item.tensor, UnjoinedTensor::Kind::Slices).empty() &&
                       m_pairing.targetNamed(item.key)) {
                if (!signs) {
                    signs.emplace(&m_pairing.plan().model->weights());
                }
                const int parts = signs->partsOf(item).value_or(1);
                (parts == 1 ? plain : fused[layoutOf(item.key, parts)]).push_back(index);
            }
        }
        ask("These are FSDP's flat parameters, which only the model's order and shapes can cut up", flat,
            {{"Cut them up in the model's order", {parseRule({{"rule", "unflatten"}})}}});
        ask("The files do not record how these were split over the ranks. The model's shapes show along which "
            "dimension, but not whether a tensor fuses several parts",
            plain, {{"Join them by the model's shapes", {parseRule({{"rule", "join-slices"}})}}});
        for (const auto& [layout, items] : fused) {
            std::vector<Fix> fixes{{"Each rank has a share of every part", joining(items, layout.first)},
                                   {"Join the slices as they are", joining(items, {1})}};
            if (layout.second) {
                std::ranges::reverse(fixes);
            }
            ask("These fused tensors are split over the ranks, and no shape shows whether part by part", items, fixes);
        }
        return std::move(m_explained);
    }

private:
    std::pair<Shape, bool> layoutOf(const std::string& key, int parts) const
    {
        const std::string weightKey = key.ends_with("bias") ? key.substr(0, key.size() - 4) + "weight" : key;
        const Recipe* weight = m_pairing.targetNamed(weightKey);
        return {likelyRatios(parts, weight ? weight->shape() : Shape()),
                Lexicon::get().interleaved.contains(lastSegment(parentPath(key)))};
    }

    Rules joining(const std::vector<size_t>& items, const Shape& ratios) const
    {
        std::vector<std::string> wanted;
        std::vector<std::string> others;
        for (size_t index = 0; index < m_pairing.items().size(); ++index) {
            (std::ranges::binary_search(items, index) ? wanted : others).push_back(m_pairing.items()[index].key);
        }
        Rules rules;
        for (const std::string& pattern : patternsFor(wanted, others)) {
            rules.push_back(parseRule(
                {{"rule", "join-slices"}, {"keys", pattern}, {"ratios", ratios}, {"from_config", ratios.size() == 3}}));
        }
        return rules;
    }

    void ask(const std::string& why, const std::vector<size_t>& items, const std::vector<Fix>& fixes)
    {
        if (items.empty()) {
            return;
        }
        const Plan& plan = m_pairing.plan();
        Explanation explanation{
            .cause = Cause::Unjoined, .confidence = Confidence::Question, .why = why, .items = items};
        std::string problem;
        for (Fix fix : fixes) {
            const Plan after = withRulesAdded(plan, fix.rules);
            std::vector<size_t> fixed;
            for (size_t target = 0; target < plan.targets.size(); ++target) {
                if (after.targets[target].status == Status::Matched && plan.targets[target].status != Status::Matched) {
                    fixed.push_back(target);
                }
            }
            problem = explanation.options.empty() ? after.outcomes.back().problem : problem;
            if (fixed.empty()) {
                continue;
            }
            explanation.targets = explanation.options.empty() ? fixed : explanation.targets;
            fix.position = plan.rules.size();
            explanation.options.push_back({std::move(fix)});
        }
        explanation.confidence = explanation.options.empty() ? Confidence::None : Confidence::Question;
        explanation.why += problem.empty() ? "" : ". With this model, " + problem;
        m_explained.insert(explanation.targets.begin(), explanation.targets.end());
        m_pairing.startGroup();
        m_pairing.add(std::move(explanation));
    }

    Pairing& m_pairing;
    std::set<size_t> m_explained;
};

} // namespace

std::set<size_t> explainUnjoined(Pairing& pairing)
{
    return UnjoinedParts(pairing).explain();
}

} // namespace ckptscope::suggest
