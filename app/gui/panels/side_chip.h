#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QMenu;
class QToolButton;

namespace ckptscope::gui {

class ElidedLabel;

/// What is open on one side, with menus to open something else, another step or another root.
class SideChip : public QFrame {
    Q_OBJECT

public:
    SideChip(Document& document, Side side, QMenu* openMenu);

    QSize sizeHint() const override;

private:
    void refresh();
    void fillRootMenu(const Checkpoint& checkpoint);
    void fillStepMenu(const StepSelection& steps);

    Document& m_document;
    Side m_side;
    QToolButton* m_open;
    QToolButton* m_step;
    QToolButton* m_root;
    ElidedLabel* m_summary;
    QToolButton* m_cancel;
};

} // namespace ckptscope::gui
