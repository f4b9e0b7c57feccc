#pragma once

#include <QString>

class QWidget;

namespace ckptscope::gui {

/// Browses ssh hosts, buckets and the Hub for a file or a folder. It starts in `start` if that is such a place. Empty
/// if the user cancels.
QString askForPlace(QWidget* parent, const QString& title, const QString& start);

} // namespace ckptscope::gui
