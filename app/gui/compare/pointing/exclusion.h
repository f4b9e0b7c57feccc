#pragma once

#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

class QMenu;

namespace ckptscope::gui {

/// Drop rules for a row of the checkpoint, and keep rules for one of the model, for just the keys that it shows.
void excludeRow(Document& document, const Picked& picked);

/// To exclude the row, and to remove each rule that excludes keys in it.
void addExclusionActions(QMenu& menu, Document& document, const Picked& picked);

} // namespace ckptscope::gui
