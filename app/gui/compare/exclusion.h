#pragma once

#include "app/gui/compare/key_tree_model.h"
#include "app/gui/document/document.h"

class QMenu;

/// Drop rules for rows of the checkpoint, and keep rules for rows of the model. A row in a fold means all its layers.
namespace ckptscope::gui {

void excludeRow(Document& document, const KeyTreeModel& keys, int row);
/// To exclude the row, and to remove each rule that excludes keys in it.
void addExclusionActions(QMenu& menu, Document& document, const KeyTreeModel& keys, int row);

} // namespace ckptscope::gui
