#include "app/gui/values/heatmap_view.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/values/numbers.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>

namespace ckptscope::gui {
namespace {

/// Large enough that one outlier's cell can be seen.
constexpr int cellPixels = 4;
constexpr int64_t leastInView = 4;

double real(int64_t number)
{
    return static_cast<double>(number);
}

} // namespace

HeatmapView::HeatmapView(const QString& accessibleName) : m_whole(new Surveyor(this)), m_detail(new Surveyor(this))
{
    setAccessibleName(accessibleName);
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setCursor(Qt::CrossCursor);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    connect(m_whole, &Surveyor::changed, this, [this] {
        moveTo(m_region); // the view may have been resized meanwhile
    });
    connect(m_detail, &Surveyor::changed, this, &HeatmapView::refresh);
    m_detailTimer.setSingleShot(true);
    m_detailTimer.setInterval(60);
    connect(&m_detailTimer, &QTimer::timeout, this,
            [this] { m_detail->start(m_tensor, {mostCells(), m_region, false}); });
}

void HeatmapView::setTensor(const Tensor& tensor, bool withStatistics)
{
    m_tensor = tensor ? asReal(tensor) : nullptr;
    m_matrix = tensor ? matrixOf(m_tensor->shape()) : Extent();
    m_region = {{}, m_matrix};
    m_cursor.reset();
    m_detailTimer.stop();
    m_detail->start(nullptr);
    m_whole->start(m_tensor, {.mostCells = mostCells(), .withStatistics = withStatistics});
}

void HeatmapView::setLogarithmic(bool isOn)
{
    m_isLogarithmic = isOn;
    update();
}

QRect HeatmapView::picture() const
{
    return rect().adjusted(1, 1, -1, -QFontMetrics(smallFont()).height() - 2);
}

Extent HeatmapView::mostCells() const
{
    return {std::clamp(picture().height() / cellPixels, 4, 256), std::clamp(picture().width() / cellPixels, 4, 256)};
}

const Heatmap& HeatmapView::best() const
{
    const Heatmap& detail = m_detail->survey().heatmap;
    return detail.region() == m_region ? detail : m_whole->survey().heatmap;
}

void HeatmapView::moveTo(Region region)
{
    for (const auto axis : {&Extent::rows, &Extent::columns}) {
        region.size.*axis = std::clamp(region.size.*axis, std::min(leastInView, m_matrix.*axis), m_matrix.*axis);
        region.start.*axis = std::clamp<int64_t>(region.start.*axis, 0, m_matrix.*axis - region.size.*axis);
    }
    m_region = region;
    // Cells that fall below a pixel could vanish, and ones that grow large waste the room.
    const auto fits = [this](int64_t Extent::* axis) {
        const int64_t cells = best().cells().*axis;
        return cells <= mostCells().*axis * 2 && (best().cellSize().*axis == 1 || cells * 3 > mostCells().*axis);
    };
    const bool isAll = m_region.size == m_matrix;
    const bool isWaiting = !m_tensor || (isAll && (m_whole->isRunning() || !m_whole->failure().isEmpty()));
    if (!isWaiting && m_tensor->count() > 0 &&
        (best().region() != m_region || !fits(&Extent::rows) || !fits(&Extent::columns))) {
        m_detailTimer.start();
    }
    refresh();
}

void HeatmapView::zoom(double factor)
{
    Extent anchor{m_region.start.rows + m_region.size.rows / 2, m_region.start.columns + m_region.size.columns / 2};
    // Towards the element that gives the cell its colour, so that zooming in finds it.
    if (const auto cell = pointedCell()) {
        anchor = {cell->first.place / m_matrix.columns, cell->first.place % m_matrix.columns};
        m_cursor = anchor;
    }
    Region next = m_region;
    for (const auto axis : {&Extent::rows, &Extent::columns}) {
        const double size = real(std::max<int64_t>(m_region.size.*axis, 1));
        const double share = std::clamp((real(anchor.*axis - m_region.start.*axis) + 0.5) / size, 0.0, 0.999);
        const double wanted = factor < 1 ? std::floor(size * factor) : std::ceil(size * factor);
        next.size.*axis = std::max(static_cast<int64_t>(wanted), leastInView);
        next.start.*axis = anchor.*axis - static_cast<int64_t>(share * real(next.size.*axis));
    }
    moveTo(next);
}

void HeatmapView::showAll()
{
    moveTo({{}, m_matrix});
}

std::optional<std::pair<Heatmap::Cell, Region>> HeatmapView::pointedCell() const
{
    const Heatmap& heatmap = best();
    Extent cell;
    Region part;
    for (const auto axis : {&Extent::rows, &Extent::columns}) {
        const int64_t offset = m_cursor ? (*m_cursor).*axis - heatmap.region().start.*axis : -1;
        if (offset < 0 || offset >= heatmap.region().size.*axis) {
            return std::nullopt;
        }
        cell.*axis = offset / heatmap.cellSize().*axis;
        part.start.*axis = heatmap.region().start.*axis + cell.*axis * heatmap.cellSize().*axis;
        part.size.*axis =
            std::min(heatmap.cellSize().*axis, heatmap.region().size.*axis - cell.*axis * heatmap.cellSize().*axis);
    }
    const Heatmap::Cell& found = heatmap.at(cell.rows, cell.columns);
    return found.place < 0 ? std::nullopt : std::optional(std::pair(found, part));
}

void HeatmapView::refresh()
{
    QString reading = m_detail->failure();
    if (const auto pointed = pointedCell()) {
        const auto& [cell, part] = *pointed;
        reading = shown(indexText(indexAt(m_tensor->shape(), cell.place)) + " = " + numberText(cell.value));
        if (part.size != Extent{1, 1}) {
            reading += tr(", the extreme of %1×%2").arg(part.size.rows).arg(part.size.columns);
        }
    }
    setAccessibleDescription(reading);
    update();
}

QRectF HeatmapView::placeOf(const Region& part) const
{
    const QRect area = picture();
    const double across = area.width() / real(m_region.size.columns);
    const double down = area.height() / real(m_region.size.rows);
    return {area.left() + real(part.start.columns - m_region.start.columns) * across,
            area.top() + real(part.start.rows - m_region.start.rows) * down, real(part.size.columns) * across,
            real(part.size.rows) * down};
}

void HeatmapView::paintMap(QPainter& painter, const Heatmap& heatmap, const ColourScale& scale) const
{
    constexpr double mostPixels = 30'000; // beyond which QPainter's fixed point overflows
    // The far cells may hold fewer elements, so the whole is stretched evenly: cut to size, they could vanish.
    const QRectF area = placeOf(heatmap.region());
    if (area.isEmpty() || std::max(area.width(), area.height()) > mostPixels) {
        return;
    }
    painter.drawImage(area, scale.imageOf(heatmap));
}

void HeatmapView::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setFont(smallFont());
    painter.setPen(hasFocus() ? theme().accent : theme().border);
    painter.drawRect(picture().adjusted(-1, -1, 0, 0));
    if (!m_tensor || m_tensor->count() == 0) {
        painter.setPen(theme().muted);
        painter.drawText(picture(), Qt::AlignCenter, m_tensor ? QString() : m_placeholder);
        return;
    }
    const ColourScale scale{best().reach(), m_isLogarithmic};
    const QRect footer(0, picture().bottom() + 3, width(), painter.fontMetrics().height());
    const QString reading = accessibleDescription();
    constexpr int legendWidth = 200;
    const bool hasRoomForBoth = width() >= 2 * legendWidth + 20;
    if (reading.isEmpty() || hasRoomForBoth) {
        scale.paintLegend(painter, footer.adjusted(hasRoomForBoth ? width() - legendWidth : 0, 0, 0, 0));
    }
    const QString extent = tr("rows %1–%2, columns %3–%4")
                               .arg(m_region.start.rows)
                               .arg(m_region.start.rows + m_region.size.rows - 1)
                               .arg(m_region.start.columns)
                               .arg(m_region.start.columns + m_region.size.columns - 1);
    painter.setPen(reading.isEmpty() ? theme().muted : theme().text);
    painter.drawText(footer, Qt::AlignLeft,
                     painter.fontMetrics().elidedText(reading.isEmpty() && hasRoomForBoth ? extent : reading,
                                                      Qt::ElideRight,
                                                      width() - (hasRoomForBoth ? legendWidth + 8 : 0)));
    painter.setClipRect(picture());
    paintMap(painter, m_whole->survey().heatmap, scale);
    if (&best() != &m_whole->survey().heatmap) {
        paintMap(painter, best(), scale);
    }
    if (const auto pointed = pointedCell()) {
        painter.setPen(theme().text);
        painter.drawRect(placeOf(pointed->second));
    }
}

void HeatmapView::resizeEvent(QResizeEvent* /*event*/)
{
    moveTo(m_region);
}

void HeatmapView::wheelEvent(QWheelEvent* event)
{
    constexpr double notch = 120;
    if (event->angleDelta().y() != 0) {
        zoom(std::pow(0.6, event->angleDelta().y() / notch));
    }
}

void HeatmapView::mousePressEvent(QMouseEvent* event)
{
    m_pressPosition = event->position();
    m_pressStart = m_region.start;
}

void HeatmapView::mouseMoveEvent(QMouseEvent* event)
{
    const QRect area = picture();
    if (event->buttons().testFlag(Qt::LeftButton)) {
        const QPointF drag = m_pressPosition - event->position();
        moveTo({{m_pressStart.rows + std::llround(drag.y() / area.height() * real(m_region.size.rows)),
                 m_pressStart.columns + std::llround(drag.x() / area.width() * real(m_region.size.columns))},
                m_region.size});
        return;
    }
    // By the cells as they are drawn, which are all of one size.
    const Heatmap& heatmap = best();
    const QRectF map = placeOf(heatmap.region());
    const QPointF at = event->position() - map.topLeft();
    m_cursor.reset();
    if (heatmap.cells().rows > 0 && heatmap.cells().columns > 0 && area.contains(event->pos())) {
        m_cursor = Extent{heatmap.region().start.rows +
                              heatmap.cellSize().rows *
                                  static_cast<int64_t>(at.y() / map.height() * real(heatmap.cells().rows)),
                          heatmap.region().start.columns +
                              heatmap.cellSize().columns *
                                  static_cast<int64_t>(at.x() / map.width() * real(heatmap.cells().columns))};
    }
    refresh();
}

void HeatmapView::mouseDoubleClickEvent(QMouseEvent* /*event*/)
{
    if (const auto pointed = pointedCell()) {
        emit elementChosen(pointed->first.place);
    }
}

void HeatmapView::leaveEvent(QEvent* /*event*/)
{
    m_cursor.reset();
    refresh();
}

void HeatmapView::moveCursor(Extent cells)
{
    Extent cursor = m_cursor.value_or(m_region.start);
    Region next = m_region;
    for (const auto axis : {&Extent::rows, &Extent::columns}) {
        const int64_t step = m_cursor ? cells.*axis * best().cellSize().*axis : 0;
        cursor.*axis = std::clamp<int64_t>(cursor.*axis + step, 0, std::max<int64_t>(m_matrix.*axis - 1, 0));
        next.start.*axis = std::min(std::max(next.start.*axis, cursor.*axis - next.size.*axis + 1), cursor.*axis);
    }
    m_cursor = cursor;
    moveTo(next);
}

void HeatmapView::keyPressEvent(QKeyEvent* event)
{
    switch (event->key()) {
    case Qt::Key_Left: moveCursor({0, -1}); break;
    case Qt::Key_Right: moveCursor({0, 1}); break;
    case Qt::Key_Up: moveCursor({-1, 0}); break;
    case Qt::Key_Down: moveCursor({1, 0}); break;
    case Qt::Key_Plus:
    case Qt::Key_Equal: zoom(0.5); break;
    case Qt::Key_Minus: zoom(2); break;
    case Qt::Key_0: showAll(); break;
    case Qt::Key_Return: mouseDoubleClickEvent(nullptr); break;
    default: QWidget::keyPressEvent(event);
    }
}

} // namespace ckptscope::gui
