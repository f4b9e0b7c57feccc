#pragma once

#include <QWidget>

namespace ckptscope::gui {

/// What the window shows until something is opened.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage(QAction* openFile, QAction* openFolder, QAction* openExample);
};

} // namespace ckptscope::gui
