#include "app/gui/compare/aligned/how.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/remap/feeders.h"
#include "core/remap/sources.h"
#include "core/tensor/key_path.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <map>

namespace ckptscope::gui {
namespace {

/// "split at 192", since no shape shows which of equal parts a key has got.
QString partOf(const Target& target, size_t rule)
{
    for (const Stage* stage = target.stage.get(); stage && !stage->inputs.empty(); stage = stage->inputs[0].get()) {
        if (const auto* cut =
                stage->rule == rule && stage->operation ? std::get_if<op::Cut>(stage->operation.get()) : nullptr) {
            return QObject::tr("split at %1").arg(cut->start);
        }
    }
    return QObject::tr("split");
}

/// What the rules did to a key, beyond giving it its name.
QStringList deedsOn(const Plan& plan, const Target& target)
{
    static const std::map<std::string_view, const char*> deeds{{"map", ""},
                                                               {"scope-map", ""},
                                                               {"keep", ""},
                                                               {"copy", "copied"},
                                                               {"concat", "joined"},
                                                               {"stack", "stacked"},
                                                               {"unstack", "unstacked"},
                                                               {"transpose", "transposed"},
                                                               {"reshape", "reshaped"},
                                                               {"resize", "resized"},
                                                               {"swap-halves", "halves swapped"},
                                                               {"rope-permute", "rotary order"},
                                                               {"merge-lora", "adapter merged"},
                                                               {"dequantize", "dequantized"},
                                                               {"average", "averaged"},
                                                               {"use-ema", "EMA"}};
    QStringList words;
    if (const std::string feeder = target.tensor && !plan.checkpoint->added().empty() ? feederOf(plan, target) : "";
        feeder.starts_with(sourceMark)) {
        words << QObject::tr("from %1").arg(shown(feeder));
    }
    for (const size_t rule : target.rules) {
        const std::string_view kind = kindName(plan.rules[rule]);
        words << (kind == "split"        ? partOf(target, rule)
                  : deeds.contains(kind) ? QObject::tr(deeds.at(kind))
                                         : shown(kind));
    }
    words.removeAll("");
    words.removeDuplicates();
    return words;
}

/// The same for the keys that lie directly in a scope.
QStringList deedsOnModule(const Comparison& comparison, int row)
{
    constexpr size_t mostKeys = 8;
    const std::span children(comparison.row(Side::Model, row).children);
    QStringList words;
    for (const int child : children.first(std::min(children.size(), mostKeys))) {
        if (const KeyTree::Row& entry = comparison.row(Side::Model, child); entry.isKey()) {
            words << deedsOn(*comparison.plan, comparison.plan->targets[entry.weight]);
        }
    }
    words.removeDuplicates();
    return words;
}

void putBefore(const QStringList& deeds, RowStatus& status)
{
    status.words.replace(QObject::tr("name and shape"), QObject::tr("shape"));
    status.words = deeds.join(", ") + (status.words.isEmpty() ? "" : " · " + status.words);
}

RowStatus proposed(const QString& words)
{
    return {"?", words, theme().surplus, true, true};
}

RowStatus howOfKey(const Alignment& alignment, const AlignedLine& line, RowStatus status)
{
    const Plan& plan = *alignment.comparison().plan;
    const Target& target = plan.targets[alignment.comparison().row(Side::Model, line.owner).weight];
    if (line.isProposed) {
        return proposed(line.parts > 1 ? QObject::tr("proposed join") : QObject::tr("proposed"));
    }
    if (target.status == Status::Missing) {
        status.words = target.tensor ? QObject::tr("never saved") : QObject::tr("nothing feeds it");
    } else if (target.status == Status::Excluded) {
        status.words =
            (plan.model->hasValues() ? QObject::tr("the model’s own (rule %1)") : QObject::tr("left out (rule %1)"))
                .arg(target.rules.back() + 1);
    } else if (const QStringList deeds = deedsOn(plan, target); target.status == Status::Matched && !deeds.isEmpty()) {
        putBefore(deeds, status);
    }
    status.colour = status.colour.isValid() ? status.colour : theme().muted;
    return status;
}

/// Empty unless the two differ in a prefix alone.
QString prefixChange(const Alignment& alignment, const AlignedLine& line)
{
    const std::string& scope = alignment.comparison().row(Side::Checkpoint, line.rows.checkpoint).path;
    const std::vector<Link>& links = alignment.comparison().links;
    return !scope.empty() && !line.isProposed && !links.empty() &&
                   joinPath(scope, alignment.comparison().row(Side::Model, links[0].rows.model).path) ==
                       alignment.comparison().row(Side::Checkpoint, links[0].rows.checkpoint).path
               ? QObject::tr("prefix stripped")
               : QString();
}

RowStatus howOfScope(const Alignment& alignment, const AlignedLine& line, RowStatus status)
{
    const RowState& state = alignment.comparison().rows.model[line.owner];
    if (state.isOnlyMapped) {
        return {"→", QObject::tr("mapped; inner names differ"), theme().accent, true};
    }
    if (alignment.isOpen(line)) { // its rows speak for themselves
        return {{}, line.owner == KeyTree::top ? prefixChange(alignment, line) : QString(), theme().muted};
    }
    int64_t keys = alignment.comparison().row(Side::Model, line.owner).keys;
    const RowLayout::Fold* fold = alignment.layout(Side::Model).foldAt(line.owner);
    keys = fold ? alignment.comparison().row(Side::Model, fold->members[0]).keys : keys;
    const QString count = shown(counted(keys, "key")) +
                          (fold || alignment.layout(Side::Model).copies(line.owner) > 1 ? QObject::tr(" each") : "");
    if (state.statuses.onlyProblems() &&
        alignment.shown().filter.marks->at(Side::Model, line.owner).has(Mark::Proposed)) {
        return proposed(QObject::tr("proposed · ") + count);
    }
    if (state.statuses.hasProblem() && !state.statuses.onlyProblems()) {
        status.words = QObject::tr("some %1").arg(status.words);
    }

    if (const QStringList deeds = deedsOnModule(alignment.comparison(), line.owner);
        !deeds.isEmpty() && !state.statuses.hasProblem()) {
        putBefore(deeds, status);
    }
    status.words += (status.words.isEmpty() ? "" : " · ") + count;
    status.colour = status.colour.isValid() ? status.colour : theme().muted;
    return status;
}

RowStatus howUnused(const Alignment& alignment, const AlignedLine& line)
{
    const Comparison& comparison = alignment.comparison();
    const RowLayout& layout = alignment.layout(Side::Checkpoint);
    if (alignment.isOpen(line)) {
        return {};
    }
    // The scope itself may also hold keys that load, so those that are shown in it decide.
    int worst = line.owner;
    const auto statusOf = [&](int row) {
        return comparison.plan->sources[comparison.row(Side::Checkpoint, row).weight].status;
    };
    for (std::vector pending{line.owner}; !pending.empty();) {
        const int row = pending.back();
        pending.pop_back();
        std::ranges::copy(layout.children(row), std::back_inserter(pending));
        if (comparison.row(Side::Checkpoint, row).isKey() && (worst == line.owner || statusOf(row) > statusOf(worst))) {
            worst = row;
        }
    }
    RowStatus status = alignment.shown().statusOf(Side::Checkpoint, worst);
    const SourceFate& fate = comparison.plan->sources[comparison.row(Side::Checkpoint, worst).weight];
    if (!fate.reason.empty() && fate.status != Status::Matched) {
        status.words = shown(fate.reason);
    } else if (comparison.rows.checkpoint[line.owner].isOnlyMapped) {
        status.words = QObject::tr("mapped; inner names differ");
    }
    return status;
}

/// Whether the members of a folded row get their layers in another order, which the two ranges would not show.
bool isReordered(const Comparison& comparison, const RowLayout::Fold& fold)
{
    std::vector<std::string_view> paths;
    for (const int member : fold.members) {
        if (const int partner = comparison.rows.model[member].partner; partner > KeyTree::top) {
            paths.emplace_back(comparison.row(Side::Checkpoint, partner).path);
        }
    }
    return !std::ranges::is_sorted(paths, naturalLess);
}

} // namespace

RowStatus howOf(const Alignment& alignment, const AlignedLine& line)
{
    const Comparison& comparison = alignment.comparison();
    if (line.kind != AlignedLine::Kind::Model && line.kind != AlignedLine::Kind::Unused) {
        return {};
    }
    RowStatus status = alignment.shown().statusOf(line.side(), line.owner);
    if ((status.symbol == damageSymbol && !alignment.isOpen(line)) || !comparison.plan) {
        return status;
    }
    if (line.kind == AlignedLine::Kind::Unused) {
        return howUnused(alignment, line);
    }
    const KeyTree::Row& entry = comparison.row(Side::Model, line.owner);
    status = entry.isKey() ? howOfKey(alignment, line, status) : howOfScope(alignment, line, status);
    if (const RowLayout::Fold* fold = alignment.layout(Side::Model).foldAt(line.owner);
        fold && isReordered(comparison, *fold)) {
        putBefore({QObject::tr("reordered")}, status);
    }
    return status;
}

} // namespace ckptscope::gui
