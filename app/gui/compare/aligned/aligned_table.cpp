#include "app/gui/compare/aligned/aligned_table.h"

#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/compare/aligned/how.h"
#include "app/gui/compare/overview_bar.h"

#include <QApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>

namespace ckptscope::gui {
namespace {

OverviewBar::Problems problemsIn(const Alignment& alignment)
{
    OverviewBar::Problems problems;
    for (int line = 0; line < std::ssize(alignment.lines()); ++line) {
        if (const RowStatus how = howOf(alignment, alignment.lines()[line]); how.needsAttention) {
            problems.emplace_back(line, how.colour);
        }
    }
    return problems;
}

} // namespace

AlignedTable::AlignedTable()
    : m_model(new AlignedModel(this)),
      m_painter(new AlignedPainter(
          *m_model, [this](const QModelIndex& index) { return emphasisOf(index); }, this)),
      m_overview(new OverviewBar(keyRowHeight(), [this] { return problemsIn(alignment()); }))
{
    setModel(m_model);
    setItemDelegate(m_painter);
    styleAsList(this, tr("Aligned keys"));
    setSelectionMode(NoSelection);
    setAutoScroll(false);
    setVerticalScrollBar(m_overview);
    setVerticalScrollMode(ScrollPerPixel);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    setContextMenuPolicy(Qt::CustomContextMenu);
    verticalHeader()->setMinimumSectionSize(1);
    verticalHeader()->setDefaultSectionSize(keyRowHeight());
    horizontalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    horizontalHeader()->setSectionsClickable(false);
}

void AlignedTable::change(const std::function<void(Alignment&)>& act)
{
    const Shown before = alignment().shown();
    const auto remembered = [this](int line) { return line < 0 ? AlignedLine() : m_model->line(line); };
    const Side side = currentIndex().column() == AlignedModel::SourceColumn ? Side::Checkpoint : Side::Model;
    const AlignedLine cursor = remembered(currentLine());
    const AlignedLine held = remembered(m_pressedLine);
    const bool seesCursor = viewport()->rect().intersects(visualRect(currentIndex()));
    const int anchorLine = seesCursor && cursor.side() == Side::Model ? currentLine() : rowAt(0);
    const AlignedLine anchor = remembered(anchorLine);
    const int anchorY = rowViewportPosition(anchorLine);
    const int offset = verticalScrollBar()->value();
    PerSide<std::vector<AlignedLine>> selected;
    for (const Side each : bothSides) {
        std::ranges::transform(std::exchange(m_selected[each], {}), std::back_inserter(selected[each]), remembered);
    }
    const PerSide<AlignedLine> last{remembered(m_lastSelected.checkpoint), remembered(m_lastSelected.model)};

    m_model->change(act);

    const auto found = [&](const AlignedLine& line) {
        const bool isSameTree =
            before.comparison->sides[line.side()].tree == alignment().comparison().sides[line.side()].tree;
        auto now = isSameTree ? alignment().lineFor(line.side(), line.owner) : std::nullopt;
        if (now && line.side() == Side::Model) {
            now->part = line.part;
        }
        return now ? alignment().indexOf(*now) : -1;
    };
    for (const Side each : bothSides) {
        for (const AlignedLine& line : selected[each]) {
            if (const int index = found(line); index >= 0 && m_model->line(index).rows[each] != KeyTree::none &&
                                               std::ranges::count(m_selected[each], index) == 0) {
                m_selected[each].push_back(index);
            }
        }
        m_lastSelected[each] = found(last[each]);
    }
    m_pressedLine = found(held);
    selectionModel()->setCurrentIndex(m_model->index(found(cursor), AlignedModel::columnOf(side)),
                                      QItemSelectionModel::NoUpdate);
    updateGeometries();
    const int anchorNow = found(anchor);
    const bool isSameList = before.filter.asksTheSame(alignment().shown().filter) &&
                            before.comparison->sides.checkpoint.tree == alignment().comparison().sides.checkpoint.tree;
    verticalScrollBar()->setValue(!isSameList ? 0
                                  : anchorNow >= 0 && m_model->line(anchorNow).side() == anchor.side()
                                      ? anchorNow * keyRowHeight() - anchorY
                                      : offset);
    fitColumns();
    m_overview->invalidate();
}

/// The two sides share the width evenly, unless one needs more and the other has some to spare.
void AlignedTable::fitColumns()
{
    constexpr int mostLines = 200;
    QStyleOptionViewItem option;
    initViewItemOption(&option);
    const int room = viewport()->width();
    std::array<int, AlignedModel::ColumnCount> needs{
        0, fontMetrics().horizontalAdvance(tr("✗ 10 NaN in the checkpoint")) + 16, 0};
    for (int line = 0; line < std::min(m_model->rowCount(), mostLines); ++line) {
        for (int column = 0; column < AlignedModel::ColumnCount; ++column) {
            needs.at(column) =
                std::max(needs.at(column), m_painter->sizeHint(option, m_model->index(line, column)).width());
        }
    }
    const auto [source, how, target] = needs;
    const int middle = std::clamp(std::min(std::max(how, room / 4), room - source - target), room / 5, room / 3);
    const int rest = room - middle;
    const int left =
        source + target > rest ? rest * source / (source + target) : std::clamp(rest / 2, source, rest - target);
    setColumnWidth(AlignedModel::SourceColumn, left);
    setColumnWidth(AlignedModel::HowColumn, middle);
    setColumnWidth(AlignedModel::TargetColumn, rest - left);
}

Side AlignedTable::sideWithRow(int line, Side wanted) const
{
    return line >= 0 && !m_pointing && m_model->line(line).rows[wanted] == KeyTree::none ? opposite(wanted) : wanted;
}

Side AlignedTable::currentSide() const
{
    return sideWithRow(currentLine(),
                       currentIndex().column() == AlignedModel::SourceColumn ? Side::Checkpoint : Side::Model);
}

void AlignedTable::moveCursorTo(int line, Side side)
{
    selectionModel()->setCurrentIndex(m_model->index(line, AlignedModel::columnOf(side)),
                                      QItemSelectionModel::NoUpdate);
    viewport()->update();
    emit cursorMoved();
}

void AlignedTable::select(int line, Side side)
{
    m_selected = {};
    m_lastSelected = {-1, -1};
    choose(line, side, {});
}

void AlignedTable::choose(int line, Side side, Qt::KeyboardModifiers modifiers)
{
    const Side own = sideWithRow(line, side);
    std::vector<int>& selected = m_selected[own];
    std::vector<int>& others = m_selected[opposite(own)];
    const auto rowOf = [&](int each, Side where) { return each < 0 ? KeyTree::none : m_model->line(each).rows[where]; };
    const bool adds = modifiers.testAnyFlags(Qt::ControlModifier | Qt::ShiftModifier);
    const int step = line < currentLine() ? -1 : 1;
    const int first = modifiers.testFlag(Qt::ShiftModifier) && currentLine() >= 0 ? currentLine() : line;
    if (!adds) {
        selected.clear();
    }
    for (int each = first; each != line + step; each += step) {
        const auto isSameRow = [&](int other) { return rowOf(other, own) == rowOf(each, own); };
        const bool wasSelected = modifiers.testFlag(Qt::ControlModifier) ? std::erase_if(selected, isSameRow) > 0
                                                                         : std::ranges::any_of(selected, isSameRow);
        if (!wasSelected && rowOf(each, own) != KeyTree::none) {
            selected.push_back(each);
        }
    }
    // Several rows on one side and one on the other are a split or a join in the making.
    int& last = m_lastSelected[opposite(own)];
    if (!adds && others.size() == 1) {
        last = std::exchange(others, {}).front();
    } else if (selected.size() > 1 && others.empty() && rowOf(last, opposite(own)) != KeyTree::none) {
        others = {last};
    }
    moveCursorTo(line, side);
}

int AlignedTable::lineAt(Side side, QPoint globalPosition) const
{
    const QPoint position = viewport()->mapFromGlobal(globalPosition);
    const QModelIndex index = viewport()->rect().contains(position) ? indexAt(position) : QModelIndex();
    return index.column() == AlignedModel::columnOf(side) ? index.row() : -1;
}

void AlignedTable::setOpen(int line, bool isOpen)
{
    if (line >= 0 && alignment().canOpen(m_model->line(line))) {
        const int offset = verticalScrollBar()->value();
        change([own = m_model->line(line), isOpen](Alignment& lines) { lines.setOpen(own, isOpen); });
        verticalScrollBar()->setValue(offset);
        emit cursorMoved();
    }
}

void AlignedTable::setPointing(std::optional<PerSide<int>> rows)
{
    m_pointing = rows;
    viewport()->update();
}

void AlignedTable::setPreview(const PreviewPtr& preview)
{
    m_preview = preview;
    viewport()->update();
}

AlignedPainter::Emphasis AlignedTable::emphasisOf(const QModelIndex& index) const
{
    const AlignedLine& line = m_model->line(index.row());
    AlignedPainter::Emphasis emphasis;
    emphasis.isBeside =
        currentLine() >= 0 && index.row() - line.part == currentLine() - m_model->line(currentLine()).part;
    if (m_preview && line.kind != AlignedLine::Kind::Heading && !alignment().isOpen(line)) {
        emphasis.outlook = m_preview->rows[line.side()][line.owner];
        // An unused scope may also hold keys that are shown elsewhere, and it is they that would load.
        if (line.kind == AlignedLine::Kind::Unused && !alignment().layout(Side::Checkpoint).isWhole(line.owner) &&
            emphasis.outlook != Outlook::Excluded) {
            emphasis.outlook = Outlook::Same;
        }
    }
    for (const Side side : bothSides) {
        if (index.column() == AlignedModel::columnOf(side)) {
            emphasis.isSelected = std::ranges::count(m_selected[side], index.row()) > 0;
            emphasis.isPointed =
                m_pointing && line.rows[side] != KeyTree::none && line.rows[side] == (*m_pointing)[side];
            emphasis.hasFocus = hasFocus() && index.row() == currentLine() && side == currentSide();
        }
    }
    return emphasis;
}

void AlignedTable::paintEvent(QPaintEvent* event)
{
    QTableView::paintEvent(event);
    if (m_model->rowCount() <= 1) {
        const Comparison& comparison = alignment().comparison();
        QPainter painter(viewport());
        painter.setPen(theme().muted);
        painter.drawText(viewport()->rect(), Qt::AlignCenter,
                         whyNoRows(comparison, comparison.sides.model.tree ? Side::Model : Side::Checkpoint));
    }
}

void AlignedTable::resizeEvent(QResizeEvent* event)
{
    QTableView::resizeEvent(event);
    if (event->size().width() != event->oldSize().width()) {
        fitColumns();
    }
}

bool AlignedTable::isOnArrow(QPoint position) const
{
    const QModelIndex index = indexAt(position);
    if (!index.isValid()) {
        return false;
    }
    const AlignedLine& line = m_model->line(index.row());
    return alignment().canOpen(line) && index.column() == AlignedModel::columnOf(line.side()) &&
           position.x() < visualRect(index).left() + m_painter->indentOf(line);
}

bool AlignedTable::isOnFoldButton(QPoint position) const
{
    const QModelIndex index = indexAt(position);
    return index.column() == AlignedModel::HowColumn &&
           m_painter->foldButton(visualRect(index), m_model->line(index.row())).contains(position);
}

void AlignedTable::mousePressEvent(QMouseEvent* event)
{
    m_pressPosition = event->position().toPoint();
    m_pressedLine = -1;
    const QModelIndex index = indexAt(m_pressPosition);
    const int line = index.row();
    const bool isLeft = event->button() == Qt::LeftButton;
    if (line < 0) {
        return select(-1, Side::Model);
    }
    if (isLeft && isOnArrow(m_pressPosition)) {
        return setOpen(line, !alignment().isOpen(m_model->line(line)));
    }
    if (isLeft && isOnFoldButton(m_pressPosition)) {
        change([own = m_model->line(line)](Alignment& lines) { lines.toggleFold(own); });
        emit cursorMoved();
        return;
    }
    const Side column = index.column() == AlignedModel::SourceColumn ? Side::Checkpoint : Side::Model;
    m_pressedSide = sideWithRow(line, column);
    m_pressedLine = isLeft && m_model->line(line).rows[m_pressedSide] != KeyTree::none ? line : -1;
    // A press on one of several selected rows may start to drag them all.
    const bool keepsSelection =
        event->modifiers() == Qt::NoModifier && std::ranges::count(m_selected[m_pressedSide], line) > 0;
    keepsSelection ? moveCursorTo(line, column) : choose(line, column, event->modifiers());
}

void AlignedTable::mouseMoveEvent(QMouseEvent* event)
{
    const int distance = (event->position().toPoint() - m_pressPosition).manhattanLength();
    if (m_pressedLine >= 0 && event->buttons().testFlag(Qt::LeftButton) &&
        (m_dragging || distance >= QApplication::startDragDistance())) {
        m_dragging = true;
        emit dragMoved(event->globalPosition().toPoint());
    }
}

void AlignedTable::mouseReleaseEvent(QMouseEvent* event)
{
    const int line = std::exchange(m_pressedLine, -1);
    if (std::exchange(m_dragging, false)) {
        emit dragEnded();
    } else if (line >= 0 && event->modifiers() == Qt::NoModifier && m_selected[m_pressedSide].size() > 1) {
        choose(line, m_pressedSide, {});
    } else if (line >= 0) {
        emit cursorMoved(); // details wait for this, as they take their room from the rows
    }
}

void AlignedTable::mouseDoubleClickEvent(QMouseEvent* event)
{
    const QPoint position = event->position().toPoint();
    const int line = indexAt(position).row();
    if (line < 0 || line != currentLine() || isOnArrow(position) || isOnFoldButton(position) ||
        event->modifiers() != Qt::NoModifier) {
        mousePressEvent(event);
    } else if (alignment().canOpen(m_model->line(line))) {
        setOpen(line, !alignment().isOpen(m_model->line(line)));
    } else {
        emit keyActivated();
    }
}

void AlignedTable::keyPressEvent(QKeyEvent* event)
{
    const int line = currentLine();
    const int page = viewport()->height() / keyRowHeight();
    const Side side = currentIndex().column() == AlignedModel::SourceColumn ? Side::Checkpoint : Side::Model;
    const std::map<int, int> moves{
        {Qt::Key_Up, line - 1},          {Qt::Key_Down, line + 1}, {Qt::Key_PageUp, line - page},
        {Qt::Key_PageDown, line + page}, {Qt::Key_Home, 0},        {Qt::Key_End, m_model->rowCount()}};
    const Qt::KeyboardModifiers modifiers = event->modifiers() & (Qt::ControlModifier | Qt::ShiftModifier);
    if (const auto move = moves.find(event->key()); move != moves.end() && m_model->rowCount() > 0) {
        const int next = std::clamp(move->second, 0, m_model->rowCount() - 1);
        modifiers == Qt::ControlModifier ? moveCursorTo(next, side) : choose(next, side, modifiers);
    } else if (line >= 0 && event->key() == Qt::Key_Space && modifiers == Qt::ControlModifier) {
        choose(line, side, modifiers);
    } else if (line >= 0 && event->key() == Qt::Key_Right) {
        setOpen(line, true);
    } else if (line >= 0 && event->key() == Qt::Key_Left) {
        const AlignedLine own = m_model->line(line);
        const AlignedLine above{.kind = own.kind,
                                .owner = std::max(alignment().layout(own.side()).parent(own.owner), KeyTree::top)};
        alignment().isOpen(own) ? setOpen(line, false) : choose(alignment().indexOf(above), side, {});
    } else {
        return event->ignore();
    }
    scrollTo(currentIndex());
}

/// Unlike QTableView's, it puts no cursor on the first line.
void AlignedTable::focusInEvent(QFocusEvent* /*event*/)
{
    viewport()->update();
}

/// Tab visits both sides, as it does with two trees.
bool AlignedTable::focusNextPrevChild(bool next)
{
    const Side from = next ? Side::Checkpoint : Side::Model;
    if (currentLine() < 0 || currentIndex().column() != AlignedModel::columnOf(from)) {
        return QTableView::focusNextPrevChild(next);
    }
    choose(currentLine(), opposite(from), {});
    return true;
}

} // namespace ckptscope::gui
