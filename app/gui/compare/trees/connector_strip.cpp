#include "app/gui/compare/trees/connector_strip.h"

#include "app/gui/common/theme.h"

#include <QPainter>
#include <QPainterPath>

#include <map>

namespace ckptscope::gui {

ConnectorStrip::ConnectorStrip(const PerSide<KeyTreeView*>& views) : m_views(views)
{
    setFixedWidth(fontMetrics().height() * 4);
    for (const Side side : bothSides) {
        connect(views[side], &KeyTreeView::linesChanged, this, &ConnectorStrip::invalidate);
        connect(views[side], &KeyTreeView::scrolled, this, qOverload<>(&QWidget::update));
    }
}

void ConnectorStrip::invalidate()
{
    m_connectors.reset();
    update();
}

void ConnectorStrip::emphasise(Side side, int row)
{
    m_emphasisedSide = side;
    m_emphasisedRow = row;
    update();
}

void ConnectorStrip::setPending(std::optional<PerSide<int>> rows, int looseY)
{
    m_pending = rows;
    m_looseY = looseY;
    update();
}

const std::vector<ConnectorStrip::Connector>& ConnectorStrip::connectors()
{
    if (!m_connectors) {
        // The links of closed scopes merge into one, which shows the worst of them.
        std::map<std::pair<int, int>, Status> merged;
        for (const auto& [rows, status] : m_views.checkpoint->keys().comparison().links) {
            const std::pair lines(m_views.checkpoint->lineOf(rows.checkpoint), m_views.model->lineOf(rows.model));
            if (lines.first >= 0 && lines.second >= 0) {
                Status& worst = merged.emplace(lines, status).first->second;
                worst = std::max(worst, status);
            }
        }
        m_connectors.emplace();
        for (const auto& [lines, status] : merged) {
            m_connectors->push_back({{lines.first, lines.second}, status});
        }
    }
    return *m_connectors;
}

int ConnectorStrip::yOf(Side side, int line) const
{
    return m_views[side]->yOfLine(line) - mapTo(window(), QPoint(0, 0)).y();
}

void ConnectorStrip::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const Connector& connector : connectors()) {
        paintConnector(painter, connector);
    }
    if (m_pending) {
        PerSide<int> ys;
        for (const Side side : bothSides) {
            const int line = m_views[side]->lineOf((*m_pending)[side]);
            ys[side] = line < 0 ? m_looseY : yOf(side, line);
        }
        painter.setPen(QPen(theme().accent, 2.5, Qt::DashLine, Qt::FlatCap));
        paintCurve(painter, ys);
    }
}

void ConnectorStrip::paintConnector(QPainter& painter, const Connector& connector) const
{
    PerSide<bool> onScreen;
    for (const Side side : bothSides) {
        const QRect area = m_views[side]->rowArea();
        const int y = m_views[side]->yOfLine(connector.lines[side]);
        onScreen[side] = y >= area.top() && y <= area.bottom();
    }
    if (!onScreen.checkpoint && !onScreen.model) {
        return;
    }
    const bool isEmphasised = connector.lines[m_emphasisedSide] == m_views[m_emphasisedSide]->lineOf(m_emphasisedRow);
    QColor colour = theme().colourOf(connector.status);
    colour.setAlphaF(isEmphasised || isProblem(connector.status) ? 1.0F : 0.5F);
    painter.setPen(QPen(colour, isEmphasised ? 2.5 : 1.4,
                        connector.status == Status::Excluded     ? Qt::DotLine
                        : connector.status == Status::Unexpected ? Qt::DashLine
                                                                 : Qt::SolidLine));

    const PerSide<int> ys{yOf(Side::Checkpoint, connector.lines.checkpoint), yOf(Side::Model, connector.lines.model)};
    if ((onScreen.checkpoint && onScreen.model) || isEmphasised) {
        paintCurve(painter, ys);
        return;
    }
    // A stub that points to where the partner is: whole curves off screen would fill the strip.
    const Side side = onScreen.checkpoint ? Side::Checkpoint : Side::Model;
    const QPointF start(side == Side::Checkpoint ? 0 : width(), ys[side]);
    const QPointF step(side == Side::Checkpoint ? 14 : -14, ys[opposite(side)] < ys[side] ? -7 : 7);
    QPainterPath stub(start);
    stub.quadTo(start + QPointF(step.x(), 0), start + step);
    painter.drawPath(stub);
}

void ConnectorStrip::paintCurve(QPainter& painter, PerSide<int> ys) const
{
    for (const Side side : bothSides) {
        ys[side] = std::clamp(ys[side], -height(), 2 * height());
    }
    const double middle = width() / 2.0;
    QPainterPath curve(QPointF(0, ys.checkpoint));
    curve.cubicTo(middle, ys.checkpoint, middle, ys.model, width(), ys.model);
    painter.drawPath(curve);
}

} // namespace ckptscope::gui
