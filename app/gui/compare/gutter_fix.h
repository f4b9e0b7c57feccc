#pragma once

#include "app/gui/compare/key_tree_view.h"
#include "app/gui/document/document.h"

#include <QPointer>

namespace ckptscope::gui {

class FixButton;

/// Puts the fix for the selected problem between the trees, level with its row.
class GutterFix : public QObject {
    Q_OBJECT

public:
    GutterFix(Document& document, const PerSide<KeyTreeView*>& views, QWidget* gutter);

    void setRow(Side side, int row);
    void apply();

private:
    std::optional<size_t> findingOfRow() const;
    void refresh();
    void place();

    Document& m_document;
    PerSide<KeyTreeView*> m_views;
    QWidget* m_gutter;
    Side m_side = Side::Checkpoint;
    int m_row = KeyTree::none;
    AdvicePtr m_advice;
    std::optional<size_t> m_finding;
    QPointer<FixButton> m_button;
};

} // namespace ckptscope::gui
