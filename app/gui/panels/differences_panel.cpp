#include "app/gui/panels/differences_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum Column { StatusColumn, KeyColumn, DetailColumn };
constexpr int mostLines = 1000;

} // namespace

DifferencesPanel::DifferencesPanel() : m_list(new QTreeWidget)
{
    styleAsList(m_list, tr("Differences"), {tr("Status"), tr("Key"), tr("Details")});
    m_list->setColumnWidth(StatusColumn,
                           fontMetrics().horizontalAdvance(statusCount(Status::ShapeMismatch, 10000)) + 12);
    m_list->header()->setSectionResizeMode(KeyColumn, QHeaderView::Stretch);
    m_list->header()->setSectionResizeMode(DetailColumn, QHeaderView::Stretch);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 4, 4, 4);
    layout->addWidget(m_list);

    const auto choose = [this](const QTreeWidgetItem* item) {
        if (const int group = item ? item->data(StatusColumn, Qt::UserRole).toInt() : -1; group >= 0) {
            const auto [side, row] = m_comparison->placeOf(m_comparison->differences[group]);
            emit rowChosen(side, row);
        }
    };
    connect(m_list, &QTreeWidget::currentItemChanged, this, choose);
    connect(m_list, &QTreeWidget::itemClicked, this, choose);
}

void DifferencesPanel::setComparison(ComparisonPtr comparison)
{
    const QSignalBlocker blocker(m_list);
    m_comparison = std::move(comparison);
    m_list->clear();
    const auto& groups = m_comparison->differences;
    for (int i = 0; i < std::min<int64_t>(std::ssize(groups), mostLines); ++i) {
        addLine({statusCount(groups[i].status, std::ssize(groups[i].members)), shown(groups[i].name),
                 shown(groups[i].detail)},
                theme().colourOf(groups[i].status), i);
    }
    if (groups.size() > mostLines) {
        addLine({tr("%1 more lines are not listed. The trees show every key.").arg(groups.size() - mostLines)},
                theme().muted);
    }
    if (groups.empty() && m_comparison->hasBothSides()) {
        addLine({tr("✓ No differences in names or shapes.")}, theme().good);
    }
}

void DifferencesPanel::addLine(const QStringList& cells, const QColor& colour, int group)
{
    auto* item = new QTreeWidgetItem(m_list, cells);
    item->setData(StatusColumn, Qt::UserRole, group);
    item->setForeground(StatusColumn, colour);
    item->setFont(KeyColumn, keyFont());
    item->setFirstColumnSpanned(cells.size() == 1);
    for (int column = 0; column < cells.size(); ++column) {
        item->setToolTip(column, plainToolTip(cells[column]));
    }
}

} // namespace ckptscope::gui
