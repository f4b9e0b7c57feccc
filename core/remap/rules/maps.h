#pragma once

#include "core/remap/rules/working_set.h"

namespace ckptscope::apply {

/// As runMaps. No rule that reads an item's stage may follow.
void runMapsWithoutStages(const Rules& rules, size_t first, size_t end, WorkingSet& working);

} // namespace ckptscope::apply
