#pragma once

#include <QWidget>

namespace ckptscope::gui {

/// What the window shows until something is opened.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage(QAction* open, QAction* openExample);

signals:
    void recentChosen(const QString& path);
};

} // namespace ckptscope::gui
