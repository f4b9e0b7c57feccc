#include "app/gui/compare/overview_bar.h"

#include "app/gui/common/theme.h"
#include "app/gui/compare/key_tree_view.h"

#include <QMouseEvent>
#include <QPainter>

namespace ckptscope::gui {
namespace {

constexpr int barWidth = 14;
constexpr int leastMark = 3;
constexpr double leastHandle = 16;

} // namespace

OverviewBar::OverviewBar(KeyTreeView* view) : m_view(view)
{
    setAccessibleName(tr("Overview of the problems"));
    setFixedWidth(barWidth);
    connect(view, &KeyTreeView::linesChanged, this, &OverviewBar::invalidate);
    connect(view->model(), &QAbstractItemModel::dataChanged, this, &OverviewBar::invalidate);
}

QSize OverviewBar::sizeHint() const
{
    return {barWidth, QScrollBar::sizeHint().height()};
}

void OverviewBar::invalidate()
{
    m_marks.clear();
    update();
}

double OverviewBar::scale() const
{
    return static_cast<double>(height()) / std::max(maximum() + pageStep(), 1);
}

QRectF OverviewBar::handle() const
{
    const double length = std::max(pageStep() * scale(), leastHandle);
    return {0.5, std::min(value() * scale(), height() - length) + 0.5, width() - 1.0, length - 1};
}

const std::vector<std::optional<Status>>& OverviewBar::marks()
{
    if (std::ssize(m_marks) == height() && m_marksScale == scale()) {
        return m_marks;
    }
    m_marksScale = scale();
    m_marks.assign(height(), std::nullopt);
    const KeyTreeModel& keys = m_view->keys();
    const double lineHeight = m_view->rowHeight() * scale();
    for (int row = 1; keys.tree() && row < std::ssize(keys.tree()->rows()); ++row) {
        const StatusSet statuses = keys.stateOf(row).statuses;
        if (statuses.hasProblem() && keys.layout().standIn(row) == row && (*keys.tree())[row].isKey()) {
            const int length = std::max(qRound(lineHeight), leastMark);
            const int top = std::min(qRound(m_view->lineOf(row) * lineHeight), height() - length);
            for (int y = std::max(top, 0); y < top + length; ++y) {
                m_marks[y] = std::max(m_marks[y].value_or(Status::Matched), statuses.worst());
            }
        }
    }
    return m_marks;
}

void OverviewBar::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), theme().card);
    int y = 0;
    for (const auto& status : marks()) {
        if (status) {
            painter.fillRect(4, y, width() - 8, 1, theme().colourOf(*status));
        }
        ++y;
    }
    if (maximum() > 0) {
        QColor glass = theme().muted;
        glass.setAlphaF(0.18F);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(theme().tint(theme().muted, 0.6));
        painter.setBrush(glass);
        painter.drawRoundedRect(handle(), 3, 3);
    }
}

void OverviewBar::mousePressEvent(QMouseEvent* event)
{
    if (event->button() == Qt::LeftButton) {
        m_grip =
            handle().contains(event->position()) ? event->position().y() - value() * scale() : pageStep() * scale() / 2;
        setSliderDown(true);
        mouseMoveEvent(event);
    }
}

void OverviewBar::mouseMoveEvent(QMouseEvent* event)
{
    if (isSliderDown()) {
        setSliderPosition(qRound((event->position().y() - m_grip) / scale()));
    }
}

void OverviewBar::mouseReleaseEvent(QMouseEvent* /*event*/)
{
    setSliderDown(false);
}

} // namespace ckptscope::gui
