#include "app/gui/findings/tasks.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/document/document.h"
#include "app/gui/findings/wording.h"
#include "core/tensor/fold.h"
#include "core/text/wording.h"

namespace ckptscope::gui {
namespace {

using Kind = Task::Kind;

bool isUnexplained(const Doubts& doubts)
{
    return std::ranges::count(doubts, "unexplained", &Doubt::about) > 0;
}

/// What learnt rules do beyond renaming, which the button alone does not say.
QString changesIn(const Fix& fix)
{
    QStringList kinds;
    for (const Rule& rule : fix.rules) {
        kinds << (changesTensors(rule) ? shown(kindName(rule)) : "");
    }
    kinds.removeAll("");
    kinds.removeDuplicates();
    return kinds.isEmpty() ? QString() : QObject::tr(" Its rules also change tensors: %1.").arg(kinds.join(", "));
}

class TaskLister {
public:
    explicit TaskLister(const Advice& advice)
        : m_advice(advice), m_comparison(*advice.comparison), m_verdict(advice.verdict)
    {
    }

    std::vector<Task> list()
    {
        if (!m_advice.failure.isEmpty()) {
            m_tasks.push_back({.kind = Kind::Fault,
                               .title = QObject::tr("The differences could not be explained"),
                               .why = m_advice.failure,
                               .isAlarming = true});
        } else if (m_comparison.plan) {
            addBlocker();
            addFindings();
            addDoubts();
            addGaps();
            addDisplaced();
        }
        std::ranges::for_each(bothSides, [this](Side side) { addDamage(side); });
        for (const std::string& note : notesBeside(m_verdict, m_comparison.notes)) {
            m_tasks.push_back({.why = sentence(note)});
        }
        std::ranges::stable_sort(m_tasks, {}, &Task::kind);
        return std::move(m_tasks);
    }

private:
    void locate(Task& task, const std::vector<size_t>& targets, const std::vector<size_t>& sources) const
    {
        if (!targets.empty() && m_comparison.sides.model.tree) {
            task.row = m_comparison.sides.model.tree->rowOfWeight(targets[0]);
        } else if (!targets.empty() || !sources.empty()) {
            const std::vector<size_t>& own = targets.empty() ? sources : m_comparison.plan->targets[targets[0]].sources;
            task.side = Side::Checkpoint;
            task.row = own.empty() ? KeyTree::none : m_comparison.sides.checkpoint.tree->rowOfWeight(own[0]);
        }
    }

    void addBlocker()
    {
        const Plan& plan = *m_comparison.plan;
        const bool isOfKeys = plan.model && plan.keys.problems() > plan.keys[Status::Unexpected] &&
                              std::ranges::none_of(plan.outcomes, &RuleOutcome::blocksExport);
        if (const auto& error = m_verdict.blocker; error && !isOfKeys) { // otherwise the findings say it better
            m_tasks.push_back({.kind = Kind::Fault,
                               .title = QObject::tr("Export is blocked"),
                               .why = sentence(error->cause()) + " " + sentence(error->remedies().text(withControls)),
                               .isAlarming = true});
        }
    }

    void addFindings()
    {
        const std::vector<Finding>& findings = m_advice.diagnosis.findings;
        for (size_t index = 0; index < findings.size(); ++index) {
            const Finding& finding = findings[index];
            if (finding.cause == Cause::UnrelatedValues &&
                (isUnexplained(m_verdict.open) || isUnexplained(m_verdict.decided))) {
                continue; // the doubt says the same, and can be accepted
            }
            const bool isFault = finding.status >= Status::Unreadable;
            Task task{.kind = isFault                                      ? Kind::Fault
                              : finding.confidence == Confidence::Certain  ? Kind::Certain
                              : finding.confidence == Confidence::Question ? Kind::Question
                                                                           : Kind::Unexplained,
                      .title = titleOf(finding),
                      .why = sentence(finding.why),
                      .keys = keysOf(finding),
                      .finding = index,
                      .rule = finding.blamedRule,
                      .isAlarming = isFault};
            task.why += finding.cause == Cause::Values ? changesIn(finding.fixes[0]) : "";
            locate(task, finding.targets, finding.sources);
            m_tasks.push_back(std::move(task));
        }
    }

    void addDoubts()
    {
        const auto add = [this](const Doubt& doubt, Kind kind) {
            Task task{.kind = kind,
                      .title = titleOf(doubt),
                      .why = sentence(doubt.why),
                      .keys = shown(doubt.keys),
                      .doubt = &doubt,
                      .isAlarming = kind == Kind::Fault};
            locate(task, doubt.targets, doubt.sources);
            m_tasks.push_back(std::move(task));
        };
        for (const Doubt& doubt : m_verdict.open) {
            // Keys that a finding would pair are not yet left behind.
            const auto covers = [&](const Finding& finding) {
                return m_verdict.doubtFor(finding) == &doubt ||
                       (!doubt.sources.empty() && !finding.targets.empty() &&
                        std::ranges::binary_search(finding.sources, doubt.sources[0]));
            };
            if (std::ranges::none_of(m_advice.diagnosis.findings, covers)) {
                add(doubt, isObserved(doubt) ? Kind::Fault : Kind::Doubt);
            }
        }
        for (const Doubt& doubt : m_verdict.decided) {
            add(doubt, Kind::Decided);
        }
    }

    /// For each keep rule: the keys that it leaves with no values, or for which it passes over the checkpoint's.
    void addGaps()
    {
        const Plan& plan = *m_comparison.plan;
        std::map<size_t, std::vector<size_t>> byRule;
        for (size_t index = 0; plan.keys[Status::Excluded] > 0 && index < plan.targets.size(); ++index) {
            const Target& target = plan.targets[index];
            if (target.status == Status::Excluded &&
                (!plan.model->hasValues() || (target.tensor && target.expected->admits(target.tensor->shape())))) {
                byRule[target.rules.back()].push_back(index);
            }
        }
        for (const auto& [rule, targets] : byRule) {
            std::vector<std::string> keys;
            std::ranges::transform(targets, std::back_inserter(keys),
                                   [&plan](size_t target) { return plan.targets[target].key; });
            const QString count = shown(counted(std::ssize(targets), "key"));
            Task task{.kind = Kind::Warning, .keys = shown(listSome(foldedNames(keys), 2)), .rule = rule};
            task.title = (plan.model->hasValues() ? QObject::tr("Rule %1 passes over %2 of the checkpoint")
                                                  : QObject::tr("Rule %1 leaves %2 out of the export"))
                             .arg(rule + 1)
                             .arg(count);
            task.why = plan.model->hasValues()
                           ? QObject::tr("They would fit, but the model’s own values are exported in their place.")
                           : QObject::tr("It keeps the model’s own values, which this description of the model lacks. "
                                         "Loading the result needs strict=False.");
            locate(task, targets, {});
            m_tasks.push_back(std::move(task));
        }
    }

    /// A slip of the mouse can put one tensor in the place of another, and every key still loads.
    void addDisplaced()
    {
        const Plan& plan = *m_comparison.plan;
        std::map<size_t, std::vector<size_t>> byRule;
        for (size_t source = 0; plan.keys[Status::Unexpected] > 0 && source < plan.sources.size(); ++source) {
            if (const SourceFate& fate = plan.sources[source];
                fate.status == Status::Unexpected && !fate.finalKey && !fate.rules.empty()) {
                byRule[fate.rules[0]].push_back(source);
            }
        }
        for (const auto& [rule, sources] : byRule) {
            std::vector<std::string> keys;
            std::ranges::transform(sources, std::back_inserter(keys),
                                   [&plan](size_t source) { return plan.sourceKey(source); });
            Task task{
                .kind = Kind::Warning,
                .title =
                    QObject::tr("Rule %1 displaces %2").arg(rule + 1).arg(shown(counted(std::ssize(sources), "key"))),
                .why = QObject::tr("Other tensors load in their place. If you mean that, exclude these."),
                .keys = shown(listSome(foldedNames(keys), 2)),
                .rule = rule};
            locate(task, {}, sources);
            m_tasks.push_back(std::move(task));
        }
    }

    void addDamage(Side side)
    {
        if (m_advice.examined.hasChanged[side]) {
            m_tasks.push_back({.kind = Kind::Warning,
                               .title = QObject::tr("The %1 has changed on disk").arg(nameOf(side)),
                               .why = QObject::tr("What is shown may be outdated. F5 reloads it.")});
        }
        constexpr size_t mostNotes = 100;
        const std::vector<HealthEntry>& damage = m_advice.examined.damage[side];
        const auto isAboutDamage = [](const Task& task) { return task.doubt && task.doubt->about == damageDoubt; };
        const auto taskFor = [&](const HealthEntry& entry) {
            return Task{.why = (entry.file.empty() ? "" : shown(entry.file) + ": ") + sentence(entry.text),
                        .keys = shown(listSome(entry.keys, 3)),
                        .side = side,
                        .row = entry.keys.empty() ? KeyTree::none : m_comparison.sides[side].tree->find(entry.keys[0]),
                        .isAlarming = entry.isProblem};
        };
        if (!damage.empty() && (side == Side::Model || std::ranges::none_of(m_tasks, isAboutDamage))) {
            Task& task = m_tasks.emplace_back(taskFor(damage[0]));
            task.kind = Kind::Warning;
            task.title = side == Side::Model ? QObject::tr("The model’s file is damaged")
                                             : QObject::tr("Damage in what is not exported");
        }
        const auto& health = m_advice.examined.health[side];
        const std::span entries(health ? health->entries : damage);
        for (const HealthEntry& entry : entries.first(std::min(entries.size(), mostNotes))) {
            if (entry.kind != HealthEntry::Kind::Warning && (!entry.isProblem || damage.size() > 1)) {
                m_tasks.push_back(taskFor(entry));
            }
        }
        if (entries.size() > mostNotes) {
            m_tasks.push_back({.why = QObject::tr("`ckptscope check` lists %1 more.").arg(entries.size() - mostNotes)});
        }
    }

    const Advice& m_advice;
    const Comparison& m_comparison;
    const Verdict& m_verdict;
    std::vector<Task> m_tasks;
};

} // namespace

std::vector<Task> tasksOf(const Advice& advice)
{
    return TaskLister(advice).list();
}

std::optional<size_t> findingAbout(const Advice& advice, const Picked& picked)
{
    if (!picked.isRow() ||
        (!picked.isKey() && !picked.comparison->rows[picked.side][picked.row].statuses.onlyProblems())) {
        return std::nullopt;
    }
    const KeyTree& tree = *picked.comparison->sides[picked.side].tree;
    int key = picked.row;
    while (!tree[key].isKey()) {
        key = tree[key].children.front();
    }
    const std::vector<Finding>& findings = advice.diagnosis.findings;
    const auto found = std::ranges::find_if(findings, [&](const Finding& each) {
        return std::ranges::binary_search(picked.side == Side::Model ? each.targets : each.sources,
                                          static_cast<size_t>(tree[key].weight));
    });
    return found == findings.end() ? std::nullopt : std::optional<size_t>(found - findings.begin());
}

} // namespace ckptscope::gui
