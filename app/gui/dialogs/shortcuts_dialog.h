#pragma once

class QMenuBar;

namespace ckptscope::gui {

/// Lists the shortcuts of the menus' own actions, so that the list cannot go out of date.
void showShortcuts(QMenuBar* menus);

} // namespace ckptscope::gui
