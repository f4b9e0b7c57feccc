#include "app/gui/compare/trees/key_tree_view.h"

#include "app/gui/common/theme.h"
#include "app/gui/compare/trees/key_painting.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>

namespace ckptscope::gui {

KeyTreeView::KeyTreeView(Side side)
    : m_model(new KeyTreeModel(side, this)), m_delegate(new KeyDelegate(*m_model, this)), m_expansion(*m_model)
{
    m_rowHeight = m_delegate->rowHeight();
    m_header = new GapHeader(m_rowHeight + 2, this);
    setObjectName("keys");
    setHeader(m_header);
    setItemDelegate(m_delegate);
    setModel(m_model);
    auto* overview = new OverviewBar(m_rowHeight, [this] { return problems(); });
    setVerticalScrollBar(overview);
    connect(this, &KeyTreeView::linesChanged, overview, &OverviewBar::invalidate);
    connect(m_model, &QAbstractItemModel::dataChanged, overview, &OverviewBar::invalidate);
    setSelectionMode(ExtendedSelection);
    setUniformRowHeights(true);
    setIndentation(m_rowHeight * 2 / 3);
    setVerticalScrollMode(ScrollPerPixel);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setContextMenuPolicy(Qt::CustomContextMenu);
    m_header->setSectionResizeMode(KeyTreeModel::KeyColumn, QHeaderView::Stretch);

    connect(this, &QTreeView::expanded, this, [this](const QModelIndex& index) { noteExpansion(index, true); });
    connect(this, &QTreeView::collapsed, this, [this](const QModelIndex& index) { noteExpansion(index, false); });
}

RowLayout KeyTreeView::layoutFor(const Shown& shown) const
{
    const bool isNewTree = shown.comparison->sides[side()].tree.get() != m_model->tree();
    return {*shown.comparison, side(), shown.filter, {shown.foldsLayers, isNewTree ? std::set<int>() : m_unfolded}};
}

OverviewBar::Problems KeyTreeView::problems() const
{
    OverviewBar::Problems found;
    for (int row = 1; m_model->tree() && row < std::ssize(m_model->tree()->rows()); ++row) {
        if (m_model->layout().standIn(row) == row && (*m_model->tree())[row].isKey()) {
            if (const RowStatus status = m_model->statusOf(row); status.needsAttention) {
                found.emplace_back(lineOf(row), status.colour);
            }
        }
    }
    return found;
}

void KeyTreeView::setContents(const Shown& shown, RowLayout layout)
{
    const bool isNewTree = shown.comparison->sides[side()].tree.get() != m_model->tree();
    const bool isNewFilter = !shown.filter.asksTheSame(m_model->contents().filter);
    const int current = isNewTree ? KeyTree::none : currentRow();
    const std::vector<int> picked = isNewTree ? std::vector<int>() : m_picked;
    // What the user is looking at stays where it is, whatever comes and goes above it.
    const bool seesCurrent = viewport()->rect().intersects(visualRect(currentIndex()));
    const int anchor = isNewTree || isNewFilter ? KeyTree::none
                       : seesCurrent            ? current
                                                : KeyTreeModel::rowOf(indexAt({0, 0}));
    const int anchorY = yOfLine(lineOf(anchor));
    if (isNewTree) {
        m_unfolded.clear();
    }
    if (!m_model->setContents(shown, std::move(layout))) {
        return;
    }
    m_picked.clear();
    if (isNewTree) {
        m_partnerRow = m_pointedRow = m_pressedRow = m_lastPicked = KeyTree::none;
        fitColumns(*this, *m_model);
    }
    if (isNewTree || isNewFilter) {
        m_expansion.follow(isNewTree, shown.filter.isActive());
    }
    m_expansion.forgetLines();
    m_reach = 0;
    m_header->setGap(0);

    scheduleDelayedItemsLayout(); // so that each expand() below does not lay the rows out again
    for (const int row : m_expansion.openRows()) {
        expand(m_model->indexOf(row));
    }
    executeDelayedItemsLayout();
    verticalScrollBar()->setValue(0);
    if (reveal(current)) {
        selectionModel()->setCurrentIndex(m_model->indexOf(current), QItemSelectionModel::NoUpdate);
    }
    for (const int row : picked) {
        selectionModel()->select(m_model->indexOf(row), QItemSelectionModel::Select | QItemSelectionModel::Rows);
    }
    if (lineOf(anchor) >= 0) {
        m_reach = std::max(verticalScrollBar()->value() + yOfLine(lineOf(anchor)) - anchorY, 0);
        updateGeometries();
        verticalScrollBar()->setValue(m_reach);
    }
    emit linesChanged();
}

void KeyTreeView::setPreview(const PreviewPtr& preview)
{
    m_preview = preview;
    viewport()->update();
}

void KeyTreeView::toggleFold(int row)
{
    if (row = m_model->layout().foldRowAbove(row); row != KeyTree::none) {
        const int scope = m_model->layout().scopeToToggle(row);
        const bool opens = !m_unfolded.contains(scope);
        setFoldOpen(scope, opens);
        emit foldToggled(scope, opens);
    }
}

void KeyTreeView::setFoldOpen(int scope, bool isOpen)
{
    if (isOpen) {
        m_unfolded.insert(scope);
        m_expansion.setOpen(scope, true);
    } else {
        m_unfolded.erase(scope);
    }
    const Shown shown = m_model->contents();
    setContents(shown, layoutFor(shown));
}

void KeyTreeView::setPlaceholder(const QString& text)
{
    m_placeholder = text;
    viewport()->update();
}

void KeyTreeView::noteExpansion(const QModelIndex& index, bool open)
{
    m_expansion.setOpen(KeyTreeModel::rowOf(index), open);
    emit linesChanged();
}

int KeyTreeView::rowAt(QPoint globalPosition) const
{
    const QPoint position = viewport()->mapFromGlobal(globalPosition);
    return viewport()->rect().contains(position) ? KeyTreeModel::rowOf(indexAt(position)) : KeyTree::none;
}

bool KeyTreeView::reveal(int row)
{
    const QModelIndex index = m_model->indexOf(row);
    for (QModelIndex scope = index.parent(); scope.isValid(); scope = scope.parent()) {
        expand(scope);
    }
    return index.isValid();
}

void KeyTreeView::goTo(int row)
{
    if (reveal(row)) {
        selectionModel()->setCurrentIndex(m_model->indexOf(row),
                                          QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
        const bool isInView = viewport()->rect().contains(visualRect(currentIndex()).center());
        scrollTo(currentIndex(), isInView ? EnsureVisible : PositionAtCenter);
    }
}

QRect KeyTreeView::rowArea() const
{
    return {viewport()->mapTo(window(), QPoint(0, 0)), viewport()->size()};
}

int KeyTreeView::yOfLine(int line) const
{
    return rowArea().top() + line * m_rowHeight + m_rowHeight / 2 - verticalScrollBar()->value();
}

void KeyTreeView::level(int row, int y)
{
    if (!reveal(row)) {
        return;
    }
    executeDelayedItemsLayout();
    const int offset = verticalScrollBar()->value() - m_header->gap() + yOfLine(lineOf(row)) - y;
    m_reach = std::max(offset, 0);
    m_header->setGap(std::max(-offset, 0));
    verticalScrollBar()->setValue(m_reach);
    emit scrolled();
}

void KeyTreeView::scrollBy(int pixels)
{
    if (pixels > 0 && m_header->gap() > 0) {
        m_header->setGap(std::max(m_header->gap() - pixels, 0));
    } else {
        verticalScrollBar()->setValue(verticalScrollBar()->value() + pixels);
    }
}

void KeyTreeView::resizeEvent(QResizeEvent* event)
{
    constexpr int leastLetters = 70;
    // The names matter most, and the details have the type too.
    setColumnHidden(KeyTreeModel::TypeColumn, width() < leastLetters * QFontMetrics(keyFont()).averageCharWidth());
    QTreeView::resizeEvent(event);
}

void KeyTreeView::updateGeometries()
{
    const int offset = verticalScrollBar()->value();
    QTreeView::updateGeometries();
    verticalScrollBar()->setMaximum(std::max(verticalScrollBar()->maximum(), m_reach));
    verticalScrollBar()->setValue(offset);
    verticalScrollBar()->setEnabled(verticalScrollBar()->maximum() > 0);
    emit scrolled();
}

void KeyTreeView::scrollContentsBy(int dx, int dy)
{
    QTreeView::scrollContentsBy(dx, dy);
    emit scrolled();
}

void KeyTreeView::wheelEvent(QWheelEvent* event)
{
    if (m_header->gap() > 0 && event->angleDelta().y() < 0) {
        scrollBy(QApplication::wheelScrollLines() * m_rowHeight);
    } else {
        QTreeView::wheelEvent(event);
    }
}

void KeyTreeView::setPartnerRow(int row)
{
    m_partnerRow = row;
    viewport()->update();
}

void KeyTreeView::setPointedRow(int row)
{
    m_pointedRow = row;
    viewport()->update();
}

void KeyTreeView::currentChanged(const QModelIndex& current, const QModelIndex& previous)
{
    QTreeView::currentChanged(current, previous);
    viewport()->update();
    if (KeyTreeModel::rowOf(current) != KeyTreeModel::rowOf(previous)) {
        emit currentRowChanged(KeyTreeModel::rowOf(current));
    }
}

void KeyTreeView::selectionChanged(const QItemSelection& selected, const QItemSelection& deselected)
{
    QTreeView::selectionChanged(selected, deselected);
    std::erase_if(m_picked, [&](int row) { return deselected.contains(m_model->indexOf(row)); });
    for (const QModelIndex& index : selected.indexes()) {
        if (index.column() == 0) {
            m_lastPicked = m_picked.emplace_back(KeyTreeModel::rowOf(index));
        }
    }
    viewport()->update();
    emit pickedRowsChanged();
}

void KeyTreeView::restorePick()
{
    if (m_picked.empty()) {
        selectionModel()->select(m_model->indexOf(m_lastPicked),
                                 QItemSelectionModel::Select | QItemSelectionModel::Rows);
    }
}

void KeyTreeView::drawRow(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    const int row = KeyTreeModel::rowOf(index);
    const QRect line(0, option.rect.top(), viewport()->width(), m_rowHeight);
    paintBackdrop(*painter, line, m_model->statusOf(row),
                  {.isSelected = selectionModel()->isSelected(index),
                   .isPartner = row == m_model->layout().standIn(m_partnerRow),
                   .isPointed = row == m_pointedRow,
                   .hasFocus = hasFocus() && row == currentRow(),
                   .isPreviewed = m_preview && m_preview->rows[side()][row] != Outlook::Same});
    if (!m_model->layout().children(row).empty()) {
        const double x = visualRect(index.siblingAtColumn(0)).left() + m_rowHeight - indentation() / 2.0 - 1;
        paintArrow(*painter, QPointF(x, line.center().y() + 1), m_expansion.isOpen(row));
    }

    for (int column = 0; column < KeyTreeModel::ColumnCount; ++column) {
        QStyleOptionViewItem cell = option;
        cell.rect = QRect(columnViewportPosition(column), line.top(), columnWidth(column), line.height());
        if (column == KeyTreeModel::KeyColumn) {
            cell.rect = nameCell(index);
        }
        if (!isColumnHidden(column)) {
            itemDelegate()->paint(painter, cell, index.siblingAtColumn(column));
        }
    }
}

QRect KeyTreeView::nameCell(const QModelIndex& index) const
{
    QRect cell = visualRect(index.siblingAtColumn(KeyTreeModel::KeyColumn)).adjusted(m_rowHeight, 0, 0, 0);
    // A name may use the room that its row's shape leaves, and a scope has no shape or type at all.
    const int row = KeyTreeModel::rowOf(index);
    const int shapeEnd = columnViewportPosition(KeyTreeModel::ShapeColumn) + columnWidth(KeyTreeModel::ShapeColumn);
    const int shapeWidth = fontMetrics().horizontalAdvance(m_model->textOf(row, KeyTreeModel::ShapeColumn) + "00");
    cell.setRight((*m_model->tree())[row].isKey() ? std::max(cell.right(), shapeEnd - shapeWidth)
                                                  : columnViewportPosition(KeyTreeModel::ParametersColumn) - 1);
    return cell;
}

bool KeyTreeView::isOnFoldButton(QPoint position) const
{
    const QModelIndex index = indexAt(position);
    return index.isValid() && m_delegate->foldButton(nameCell(index), KeyTreeModel::rowOf(index)).contains(position);
}

void KeyTreeView::paintEvent(QPaintEvent* event)
{
    QTreeView::paintEvent(event);
    if (m_model->rowCount() == 0) {
        QPainter painter(viewport());
        painter.setPen(theme().muted);
        painter.drawText(viewport()->rect().adjusted(24, 0, -24, 0), Qt::AlignCenter | Qt::TextWordWrap, m_placeholder);
    }
}

void KeyTreeView::mousePressEvent(QMouseEvent* event)
{
    m_pressPosition = event->position().toPoint();
    const QModelIndex index = indexAt(m_pressPosition).siblingAtColumn(0);
    const bool isLeft = event->button() == Qt::LeftButton;
    m_pressedRow = isLeft ? KeyTreeModel::rowOf(index) : KeyTree::none;
    if (isLeft && isOnFoldButton(m_pressPosition)) {
        return; // it acts on release, unless this turns into a drag
    }
    // The status gutter moves the arrows, so QTreeView would look for them in the wrong place.
    if (isLeft && m_model->rowCount(index) > 0 && index.isValid() &&
        m_pressPosition.x() < visualRect(index).left() + m_rowHeight) {
        setExpanded(index, !isExpanded(index));
        m_pressedRow = KeyTree::none;
    } else {
        QTreeView::mousePressEvent(event);
    }
}

void KeyTreeView::mouseMoveEvent(QMouseEvent* event)
{
    if (m_pressedRow == KeyTree::none || !event->buttons().testFlag(Qt::LeftButton)) {
        return;
    }
    const int distance = (event->position().toPoint() - m_pressPosition).manhattanLength();
    m_dragging = m_dragging || distance >= QApplication::startDragDistance();
    if (m_dragging) {
        emit dragMoved(m_pressedRow, event->globalPosition().toPoint());
    }
}

void KeyTreeView::mouseDoubleClickEvent(QMouseEvent* event)
{
    if (!isOnFoldButton(event->position().toPoint())) {
        QTreeView::mouseDoubleClickEvent(event);
    }
}

void KeyTreeView::mouseReleaseEvent(QMouseEvent* event)
{
    const int pressed = std::exchange(m_pressedRow, KeyTree::none);
    if (std::exchange(m_dragging, false)) {
        emit dragEnded();
    } else if (isOnFoldButton(m_pressPosition)) {
        toggleFold(pressed);
    } else {
        QTreeView::mouseReleaseEvent(event);
    }
}

} // namespace ckptscope::gui
