#pragma once

#include <QString>

class QWidget;

namespace ckptscope::gui {

/// Asks for a file or a folder in one dialog, which no system's own can do. Empty if the user cancels.
QString askForFileOrFolder(QWidget* parent, const QString& title, const QString& startFolder);

} // namespace ckptscope::gui
