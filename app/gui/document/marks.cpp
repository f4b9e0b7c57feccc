#include "app/gui/document/marks.h"

#include <unordered_set>

namespace ckptscope::gui {
namespace {

RowMarks& marksOfKey(Marks& marks, Side side, size_t weight)
{
    return marks.rows[side][marks.trees[side]->rowOfWeight(weight)];
}

void markDamage(Marks& marks, const Comparison& comparison, Side side, const std::vector<HealthEntry>& damage)
{
    std::unordered_set<std::string_view> keys;
    for (const HealthEntry& entry : damage) {
        keys.insert(entry.keys.begin(), entry.keys.end());
    }
    for (size_t weight = 0; !keys.empty() && weight < comparison.sides[side].checkpoint->weights().size(); ++weight) {
        if (keys.contains(comparison.sides[side].checkpoint->weights()[weight].key)) {
            marksOfKey(marks, side, weight).add(Mark::Damaged);
            ++marks.counts[Mark::Damaged];
        }
    }
}

void markVerdict(Marks& marks, const Plan& plan, const Verdict& verdict)
{
    for (const Doubt& doubt : verdict.open) {
        for (const size_t target : doubt.targets) {
            marksOfKey(marks, Side::Model, target).add(doubt.about == damageDoubt ? Mark::Damaged : Mark::Doubted);
        }
        for (const size_t source : doubt.sources) {
            marksOfKey(marks, Side::Checkpoint, source).add(Mark::Doubted);
        }
    }
    for (const Doubt& doubt : verdict.decided) { // to accept damage does not mend it
        for (const size_t target : doubt.about == damageDoubt ? std::span(doubt.targets) : std::span<const size_t>()) {
            marksOfKey(marks, Side::Model, target).add(Mark::Damaged);
        }
    }
    std::vector<bool> isRuleDoubted(plan.rules.size());
    for (const Doubt& doubt : verdict.open) {
        std::ranges::for_each(doubt.rules, [&](size_t rule) { isRuleDoubted[rule] = true; });
    }
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        RowMarks& own = marksOfKey(marks, Side::Model, index);
        if (target.status != Status::Matched) {
            continue;
        }
        own.evidence = verdict.evidence[index];
        if (std::ranges::any_of(target.rules, [&](size_t rule) -> bool { return isRuleDoubted[rule]; })) {
            own.add(Mark::Doubted);
        }
        if (own.marks.none() && own.evidence >= Evidence::Values) {
            own.add(Mark::Proven);
            ++marks.counts[Mark::Proven];
        }
        if (own.has(Mark::Doubted)) {
            ++marks.counts[Mark::Doubted];
        }
        for (const size_t source : target.sources) {
            RowMarks& fed = marksOfKey(marks, Side::Checkpoint, source);
            fed.evidence = std::min(fed.evidence, own.evidence);
            for (const Mark mark : {Mark::Doubted, Mark::Proven}) {
                if (own.has(mark)) {
                    fed.add(mark);
                }
            }
        }
    }
}

void markProposals(Marks& marks, const Plan& plan, const Diagnosis& diagnosis)
{
    for (const Finding& finding : diagnosis.findings) {
        for (const auto& [target, sources] : finding.pairs) {
            const int row = marks.trees.model->rowOfWeight(target);
            if (finding.fixes.empty() || sources.empty() || !isProblem(plan.targets[target].status) ||
                marks.proposals.contains(row)) {
                continue;
            }
            std::vector<int>& partners = marks.proposals[row];
            for (const size_t source : sources) {
                partners.push_back(marks.trees.checkpoint->rowOfWeight(source));
                widen(marks.rows.model[(*marks.trees.model)[row].parent].proposedPartner, partners.back(),
                      *marks.trees.checkpoint);
                if (plan.sources[source].status == Status::Unexpected) {
                    marks.rows.checkpoint[partners.back()].add(Mark::Proposed);
                    marks.rows.checkpoint[partners.back()].proposedPartner = row;
                }
            }
            marks.rows.model[row].add(Mark::Proposed);
            marks.rows.model[row].proposedPartner = partners.front();
        }
    }
}

void rollUpMarks(Marks& marks, Side side)
{
    std::vector<RowMarks>& rows = marks.rows[side];
    for (int row = static_cast<int>(rows.size()) - 1; row > KeyTree::top; --row) {
        RowMarks& parent = rows[(*marks.trees[side])[row].parent];
        parent.marks |= rows[row].marks;
        parent.evidence = std::min(parent.evidence, rows[row].evidence);
        if (const int partner = rows[row].proposedPartner; partner != KeyTree::none) {
            const KeyTree& other = *marks.trees[opposite(side)];
            widen(parent.proposedPartner, other[partner].isKey() ? other[partner].parent : partner, other);
        }
    }
}

} // namespace

bool Marks::fits(const Comparison& comparison) const
{
    return trees.checkpoint == comparison.sides.checkpoint.tree && trees.model == comparison.sides.model.tree;
}

MarksPtr marksOf(const Comparison& comparison, const Diagnosis& diagnosis, const Verdict& verdict,
                 const Examined& examined)
{
    auto marks = std::make_shared<Marks>(Marks{{comparison.sides.checkpoint.tree, comparison.sides.model.tree}});
    for (const Side side : bothSides) {
        marks->rows[side].resize(comparison.rows[side].size());
        markDamage(*marks, comparison, side, examined.damage[side]);
    }
    if (marks->trees.model) {
        markVerdict(*marks, *comparison.plan, verdict);
        markProposals(*marks, *comparison.plan, diagnosis);
    }
    for (const Side side : bothSides) {
        rollUpMarks(*marks, side);
    }
    return marks;
}

} // namespace ckptscope::gui
