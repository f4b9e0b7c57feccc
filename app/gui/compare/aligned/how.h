#pragma once

#include "app/gui/compare/aligned/alignment.h"

namespace ckptscope::gui {

/// What the middle column says of a line: how its keys are made, and what has been checked.
RowStatus howOf(const Alignment& alignment, const AlignedLine& line);

} // namespace ckptscope::gui
