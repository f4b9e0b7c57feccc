#include "app/gui/compare/gutter_fix.h"

#include "app/gui/findings/fix_button.h"

namespace ckptscope::gui {

GutterFix::GutterFix(Document& document, const PerSide<KeyTreeView*>& views, QWidget* gutter)
    : QObject(gutter), m_document(document), m_views(views), m_gutter(gutter)
{
    connect(&document, &Document::adviceChanged, this, &GutterFix::refresh);
    for (const Side side : bothSides) {
        connect(views[side], &KeyTreeView::linesChanged, this, &GutterFix::place);
        connect(views[side], &KeyTreeView::dragMoved, this, [this] { setRow(m_side, KeyTree::none); });
        connect(views[side], &KeyTreeView::scrolled, this, &GutterFix::place);
    }
}

void GutterFix::setRow(Side side, int row)
{
    m_side = side;
    m_row = row;
    refresh();
}

void GutterFix::apply()
{
    if (m_button) {
        m_button->click();
    }
}

std::optional<size_t> GutterFix::findingOfRow() const
{
    const Comparison& comparison = *m_document.comparison();
    if (!m_document.isCurrent(m_document.advice()) || m_row == KeyTree::none ||
        m_row >= std::ssize(comparison.rows[m_side]) || !comparison.rows[m_side][m_row].statuses.onlyProblems()) {
        return std::nullopt;
    }
    const KeyTree& tree = *comparison.sides[m_side].tree;
    int key = m_row;
    while (!tree[key].isKey()) {
        key = tree[key].children.front();
    }
    const std::vector<Finding>& findings = m_document.advice()->diagnosis.findings;
    const auto found = std::ranges::find_if(findings, [&](const Finding& each) {
        const std::vector<size_t>& keys = m_side == Side::Model ? each.targets : each.sources;
        return !each.fixes.empty() && std::ranges::count(keys, static_cast<size_t>(tree[key].weight)) > 0;
    });
    return found == findings.end() ? std::nullopt : std::optional<size_t>(found - findings.begin());
}

void GutterFix::refresh()
{
    const std::optional<size_t> finding = findingOfRow();
    if (finding != m_finding || m_advice != m_document.advice()) {
        m_finding = finding;
        m_advice = m_document.advice();
        if (m_button) {
            m_button->hide();
            m_button->deleteLater(); // it may be what caused this
        }
        m_button = finding ? new FixButton(m_document, m_advice, *finding) : nullptr;
        if (m_button) {
            m_button->setParent(m_gutter);
            m_button->setObjectName("gutter");
            m_button->setFocusPolicy(Qt::NoFocus);
        }
    }
    place();
}

void GutterFix::place()
{
    // A preview may move the row, but the button has to stay under the pointer.
    if (!m_button || m_button->underMouse()) {
        return;
    }
    const KeyTreeView& view = *m_views[m_side];
    const int y = view.yOfLine(view.lineOf(m_row));
    const QSize size(std::min(m_button->sizeHint().width(), m_gutter->width() - 4), view.rowHeight());
    m_button->setGeometry({{m_side == Side::Model ? m_gutter->width() - size.width() - 2 : 2,
                            m_gutter->mapFrom(m_gutter->window(), QPoint(0, y)).y() - size.height() / 2},
                           size});
    m_button->setVisible(y > view.rowArea().top() && y < view.rowArea().bottom());
}

} // namespace ckptscope::gui
