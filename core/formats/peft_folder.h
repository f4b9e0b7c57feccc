#pragma once

#include "core/formats/peft.h"

namespace ckptscope {

/// Files of weights beside an adapter that a merge does not take, and that may have been trained with it.
std::vector<std::string> unreadWeightFiles(const Adapter& adapter);

} // namespace ckptscope
