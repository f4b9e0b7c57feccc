#pragma once

#include "app/gui/session/recent_work.h"

#include <QWidget>

class QBoxLayout;

namespace ckptscope::gui {

/// What the window shows until something is opened.
class StartPage : public QWidget {
    Q_OBJECT

public:
    struct Actions {
        PerSide<QAction*> open;
        QAction* openFrom;
        QAction* pasteError;
        QAction* describeFromPython;
        QAction* openExample;
    };

    StartPage(const Actions& actions, const RecentWork& recent);

    QWidget* dropTarget(Side side) const { return m_targets[side]; }

signals:
    /// A checkpoint, or a file of work.
    void recentChosen(const QString& path);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void addRecent(QBoxLayout& row, const QString& title, const QList<RecentWork::Entry>& entries);

    const RecentWork& m_recent;
    PerSide<QWidget*> m_targets;
    QBoxLayout* m_layout;
    QWidget* m_lists = nullptr;
};

} // namespace ckptscope::gui
