#pragma once

#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

class QMenu;

/// The rules that start from one row, each of which opens the editor filled in. They are for all layers, unless the row
/// is a fold of only some.
namespace ckptscope::gui {

/// Of a checkpoint row.
void renameRow(Document& document, const Picked& picked, QWidget* parent);
/// Adds nothing for a row that has no tensor from the checkpoint.
void addTransformActions(QMenu& menu, Document& document, const Picked& picked);

} // namespace ckptscope::gui
