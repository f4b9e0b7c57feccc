#pragma once

#include "app/gui/document/document.h"

class QMenu;

/// The rules that start from one row, each of which opens the editor filled in.
namespace ckptscope::gui {

/// Of a checkpoint row.
void renameRow(Document& document, int row, QWidget* parent);
/// Adds nothing for a row that has no tensor from the checkpoint.
void addTransformActions(QMenu& menu, Document& document, Side side, int row);

} // namespace ckptscope::gui
