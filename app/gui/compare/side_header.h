#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QLabel;
class QMenu;
class QToolButton;

namespace ckptscope::gui {

class Banner;
class ElidedLabel;

/// What is open on one side, its step and root, why opening failed, and whether it has changed on disk.
class SideHeader : public QFrame {
    Q_OBJECT

public:
    SideHeader(Document& document, Side side, QMenu* openMenu);

private:
    void refresh();
    void lookForChanges();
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
    Banner* m_changed;
    /// The files' stamp when the user was last told of a change.
    std::optional<size_t> m_noticed;
    std::optional<size_t> m_watched;
    LatestJob m_stampJob;
};

} // namespace ckptscope::gui
