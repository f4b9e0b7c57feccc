#include "app/gui/compare/pointing/row_rules.h"

#include "app/gui/common/text.h"
#include "app/gui/rule_editor/rule_dialog.h"
#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/pointing/generalise.h"
#include "core/remap/pointing/regrouping.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/sources.h"
#include "core/tensor/codes.h"

#include <QMenu>

namespace ckptscope::gui {
namespace {

/// What the rules now call a row's largest tensor. Only a key, or a module with its weight and bias, has one.
std::optional<std::string> currentKeyOf(const Comparison& comparison, Side side, int row)
{
    const KeyTree& tree = *comparison.sides[side].tree;
    const std::vector<int>& children = tree[row].children;
    const auto child = std::ranges::find_if(children, [&tree](int each) { return tree[each].label == "weight"; });
    const int keyRow = child == children.end() ? row : *child;
    if (!tree[keyRow].isKey()) {
        return std::nullopt;
    }
    const Plan& plan = *comparison.plan;
    const int weight = tree[keyRow].weight;
    if (side == Side::Checkpoint) {
        return plan.sources[weight].finalKey;
    }
    return plan.targets[weight].tensor ? std::optional(plan.targets[weight].key) : std::nullopt;
}

/// Narrowed to these keys, or to their modules if it takes weight and bias together.
TransformRule inLayers(TransformRule rule, std::vector<std::string> keys)
{
    if (keys.empty()) {
        return rule;
    }
    const bool takesScope = compilePattern(rule.syntax, rule.keys)->matches(parentPath(keys[0]));
    for (std::string& key : keys) {
        key.resize(takesScope ? parentPath(key).size() : key.size());
    }
    const auto narrow = mapOfLayers(keys, keys, !takesScope);
    rule.keys = narrow ? narrow->from : rule.keys;
    return rule;
}

} // namespace

void renameRow(Document& document, const Picked& picked, QWidget* parent)
{
    const Comparison& comparison = *picked.comparison;
    const Pointee pointee = picked.pointee();
    const std::string path = currentPath(*comparison.plan, pointee).value_or(pointee.path);
    MapRule rule{allLayersPattern(path, pointee.isKey), allLayersPattern(path, false).substr(1)};
    if (picked.isOfSomeLayers) {
        std::vector<Pointee> layers;
        for (const int alike : picked.alike) {
            layers.push_back(comparison.pointee(Side::Checkpoint, alike));
        }
        const std::vector<std::string> paths = currentPaths(*comparison.plan, layers);
        rule = paths.empty() ? rule : mapOfLayers(paths, paths, pointee.isKey).value_or(rule);
    }
    RuleDialog::add(document, document.rules().size(), {{rule}}, parent);
}

void addTransformActions(QMenu& menu, Document& document, const Picked& picked)
{
    const Side side = picked.side;
    const int row = picked.row;
    const ComparisonPtr comparison = picked.comparison;
    const auto key = comparison->plan && !document.isBusy() ? currentKeyOf(*comparison, side, row) : std::nullopt;
    if (!key) {
        return;
    }
    QWidget* parent = menu.parentWidget();
    const auto add = [&](const QString& text, const std::function<Rule()>& makeRule, std::optional<size_t> place = {}) {
        menu.addAction(text, &document, [&document, parent, makeRule, place] {
            RuleDialog::add(document, place.value_or(document.rules().size()), {makeRule()}, parent);
        });
    };
    std::vector<std::string> layers;
    for (const int alike : picked.isOfSomeLayers ? picked.alike : std::vector<int>()) {
        layers.push_back(currentKeyOf(*comparison, side, alike).value_or(*key));
    }
    if (loraFactorOf(*key)) {
        add(Document::tr("Merge LoRA Pairs…"), [] { return Rule{MergeLoraRule{}}; }, placeForMerge(document.rules()));
    }
    if (side == Side::Checkpoint &&
        std::ranges::any_of(comparison->sides[side].tree->weightsUnder(row), [&](size_t weight) {
            const Recipe& tensor = *comparison->plan->checkpoint->weights()[weight].tensor;
            return mayHoldCodes(&tensor) || isEncoded(tensor);
        })) {
        const FirstPlace place = firstPlaceFor(document.rules(), comparison->row(side, row).path);
        add(
            Document::tr("Dequantize…"), [place] { return Rule{.action = DequantizeRule{}, .source = place.source}; },
            place.position);
    }
    for (const RuleKind& kind : ruleKinds()) {
        if (!kind.menuText.empty()) {
            add(shown(kind.menuText), [plan = comparison->plan, key, layers, &kind] {
                Rule rule = blankRule(kind);
                TransformRule& each = fieldsOf<TransformRule>(rule.action);
                each = inLayers(proposeTransform(*plan, *key, each.transform), layers);
                return rule;
            });
        }
    }
    menu.addSeparator();
}

} // namespace ckptscope::gui
