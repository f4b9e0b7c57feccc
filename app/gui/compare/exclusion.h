#pragma once

#include "app/gui/document/document.h"

class QMenu;

/// Excluding a row, and taking that back.
namespace ckptscope::gui {

void excludeRow(Document& document, Side side, int row, bool allLayers);
void addExclusionActions(QMenu& menu, Document& document, Side side, int row);

} // namespace ckptscope::gui
