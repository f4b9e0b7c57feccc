#pragma once

#include "core/tensor/checkpoint.h"

/// Models that are cut over several files, none of which records how.
namespace ckptscope {

/// Makes the tensors of `contents`, which were read from `location`, unreadable if that file is one slice of a
/// model-parallel set. Where it only may be, this raises a doubt.
void refuseOneSlice(const Location& location, Contents& contents);

/// Keeps every name and shape for browsing.
void makeAllUnreadable(Node& tree, const std::string& reason);

} // namespace ckptscope
