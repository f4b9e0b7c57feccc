#pragma once

#include "app/gui/common/styled_text.h"
#include "app/gui/document/advice.h"
#include "app/gui/document/picked.h"

namespace ckptscope::gui {

/// All that is known about a row and its partner, a line to each entry. `advice` is null if it is outdated.
QList<TextRun> detailsOf(const Picked& picked, const Advice* advice);

} // namespace ckptscope::gui
