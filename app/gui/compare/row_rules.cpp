#include "app/gui/compare/row_rules.h"

#include "app/gui/rule_editor/rule_dialog.h"
#include "core/remap/generalise.h"
#include "core/remap/lora_keys.h"
#include "core/remap/regrouping.h"

#include <QMenu>

namespace ckptscope::gui {
namespace {

/// What the rules now call a row's largest tensor. Only a key, or a module with its weight and bias, has one.
std::optional<std::string> currentKeyOf(const Comparison& comparison, Side side, int row)
{
    const KeyTree& tree = *comparison.sides[side].tree;
    const int keyRow = tree[row].isKey() ? row : tree.find(joinPath(tree[row].path, "weight"));
    if (keyRow == KeyTree::none || !tree[keyRow].isKey()) {
        return std::nullopt;
    }
    const Plan& plan = *comparison.plan;
    const int weight = tree[keyRow].weight;
    if (side == Side::Checkpoint) {
        return plan.sources[weight].finalKey;
    }
    return plan.targets[weight].tensor ? std::optional(plan.targets[weight].key) : std::nullopt;
}

} // namespace

void renameRow(Document& document, int row, QWidget* parent)
{
    const Comparison& comparison = *document.comparison();
    const Pointee pointee = comparison.pointee(Side::Checkpoint, row);
    const std::string path = currentPath(*comparison.plan, pointee).value_or(pointee.path);
    const MapRule rule{allLayersPattern(path, pointee.isKey), allLayersPattern(path, false).substr(1)};
    RuleDialog::add(document, document.rules().size(), {{rule}}, parent);
}

void addTransformActions(QMenu& menu, Document& document, Side side, int row)
{
    const ComparisonPtr comparison = document.comparison();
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
    const auto addTransform = [&](const QString& text, const Transform& transform) {
        add(text, [plan = comparison->plan, key, transform] { return Rule{proposeTransform(*plan, *key, transform)}; });
    };
    if (loraFactorOf(*key)) {
        add(Document::tr("Merge LoRA Pairs…"), [] { return Rule{MergeLoraRule{}}; }, placeForMerge(document.rules()));
    }
    if (side == Side::Checkpoint &&
        std::ranges::any_of(comparison->sides[side].tree->weightsUnder(row), [&](size_t weight) {
            return isFloat8(comparison->plan->checkpoint->weights()[weight].tensor->dtype());
        })) {
        add(Document::tr("Apply float8 Scales…"), [] { return Rule{DequantizeRule{}}; }, 0);
    }
    addTransform(Document::tr("Transpose…"), Transpose{});
    addTransform(Document::tr("Reshape…"), Reshape{});
    addTransform(Document::tr("Resize…"), Resize{});
    addTransform(Document::tr("Permute for Rotary Embeddings…"), RopePermute{});
    addTransform(Document::tr("Swap Halves…"), SwapHalves{});
    menu.addSeparator();
}

} // namespace ckptscope::gui
