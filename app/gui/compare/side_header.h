#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QLabel;
class QMenu;
class QToolButton;

namespace ckptscope::gui {

class ElidedLabel;

/// What is open on one side, its step and root, and why opening failed.
class SideHeader : public QFrame {
    Q_OBJECT

public:
    SideHeader(Document& document, Side side, QMenu* openMenu);

private:
    void refresh();
    void fillRootMenu(const Checkpoint& checkpoint);
    void fillStepMenu(const StepSelection& steps);
    void fillRunMenu(const QStringList& runs);

    Document& m_document;
    Side m_side;
    ElidedLabel* m_summary;
    ElidedLabel* m_path;
    QToolButton* m_step;
    QToolButton* m_root;
    QToolButton* m_open;
    QLabel* m_failure;
    QToolButton* m_runs;
};

} // namespace ckptscope::gui
