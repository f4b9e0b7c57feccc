#include "app/gui/rule_editor/rule_preview.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "core/remap/effect.h"
#include "core/remap/report.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTreeWidget>

#include <unordered_map>

namespace ckptscope::gui {
namespace {

enum PreviewColumn { BeforeColumn, BeforeShapeColumn, AfterColumn, AfterShapeColumn, OutcomeColumn };

/// What comes of each stage in the end, which may be after later rules.
std::unordered_map<const Stage*, Status> fatesOf(const Plan& plan)
{
    std::unordered_map<const Stage*, Status> fates;
    const auto mark = [&fates](const auto& self, const Stage* stage, Status status) -> void {
        if (stage && stage->kind == Stage::Kind::Rule && fates.emplace(stage, status).second) {
            for (const StagePtr& input : stage->inputs) {
                self(self, input.get(), status);
            }
        }
    };
    for (const Target& target : plan.targets) {
        mark(mark, target.stage.get(), target.status);
    }
    return fates;
}

} // namespace

struct RulePreview::Content {
    struct Line {
        QStringList cells;
        std::optional<Status> status;
    };

    QString summary;
    QString problem;
    std::vector<Line> lines;
};

RulePreview::RulePreview() : m_summary(messageLabel("")), m_problem(messageLabel("bad")), m_table(new QTreeWidget)
{
    setObjectName("card");
    m_summary->setAccessibleName(tr("What the rule does"));
    m_problem->setAccessibleName(tr("What is wrong with the rule"));
    styleAsList(m_table, tr("Before and after"), {tr("Before"), "", tr("After"), "", ""});
    m_table->setStyleSheet("QTreeView::item { padding-right: 14px; }");
    m_table->setTextElideMode(Qt::ElideLeft);
    m_table->setSelectionMode(QAbstractItemView::NoSelection);
    m_table->setMinimumHeight(fontMetrics().height() * 7);
    m_table->header()->setStretchLastSection(false);
    m_table->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_table->header()->setSectionResizeMode(BeforeColumn, QHeaderView::Stretch);
    m_table->header()->setSectionResizeMode(AfterColumn, QHeaderView::Stretch);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 8, 6, 6);
    layout->addWidget(m_summary);
    layout->addWidget(m_problem);
    layout->addWidget(m_table, 1);
}

RulePreview::Content RulePreview::contentOf(const Plan& before, const Rules& rules, size_t index)
{
    const Plan after = makePlan(before.checkpoint, before.model, rules);
    const RuleOutcome& outcome = after.outcomes[index];
    Content content{
        tr("Acts on %1.").arg(shown(counted(outcome.hits, "key"))), sentence(ruleProblem(after, index)), {}};
    if (before.model) {
        content.summary += tr(" This change %1.").arg(shown(describe(effectOf(before, after))));
    }
    const auto fates = fatesOf(after);
    const auto shapeOf = [](const Stage& stage) {
        return stage.tensor->hasShape() ? shown(shapeText(stage.tensor->shape())) : "";
    };
    for (const StagePtr& stage : outcome.examples) {
        if (stage->kind != Stage::Kind::Rule || stage->rule != index) {
            content.lines.push_back({{shown(stage->key), shapeOf(*stage)}, Status::Excluded});
            continue;
        }
        constexpr size_t mostParts = 4;
        const std::vector<StagePtr>& inputs = stage->inputs;
        const auto fate = fates.find(stage.get());
        content.lines.push_back({{shown(inputs[0]->key), shapeOf(*inputs[0]), shown(stage->key), shapeOf(*stage)},
                                 fate != fates.end() && after.model ? std::optional(fate->second) : std::nullopt});
        for (size_t i = 1; i < std::min(inputs.size(), mostParts); ++i) {
            content.lines.push_back({{"+ " + shown(inputs[i]->key), shapeOf(*inputs[i])}, {}});
        }
        if (inputs.size() > mostParts) {
            content.lines.push_back({{tr("+ %1 more").arg(inputs.size() - mostParts)}, {}});
        }
    }
    return content;
}

void RulePreview::showRule(const PlanPtr& plan, Rules rules, size_t index)
{
    if (!plan) {
        display({tr("Open a checkpoint to see what the rule does."), {}, {}});
        return;
    }
    m_job.start([plan, rules = std::move(rules), index] { return contentOf(*plan, rules, index); },
                [this](const Content& content) { display(content); },
                [this](const std::exception& error) { showError(failureText(error)); });
}

void RulePreview::showError(const QString& text)
{
    m_job.cancel();
    display({{}, text, {}});
}

void RulePreview::display(const Content& content)
{
    showMessage(m_summary, content.summary);
    showMessage(m_problem, content.problem);
    m_table->clear();
    for (const auto& [cells, status] : content.lines) {
        auto* item = new QTreeWidgetItem(m_table, cells);
        for (const PreviewColumn column : {BeforeColumn, AfterColumn}) {
            item->setFont(column, keyFont());
            item->setToolTip(column, plainToolTip(item->text(column)));
            item->setForeground(column + 1, theme().muted);
        }
        if (status) {
            item->setText(OutcomeColumn, statusText(*status));
            item->setForeground(OutcomeColumn, theme().colourOf(*status));
        }
    }
}

} // namespace ckptscope::gui
