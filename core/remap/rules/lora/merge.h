#pragma once

#include "core/remap/rules/working_set.h"

namespace ckptscope::apply {

/// Whatever it cannot merge blocks the export, since the base weights alone would load.
void mergeLora(const MergeLoraRule& rule, WorkingSet& working);

} // namespace ckptscope::apply
