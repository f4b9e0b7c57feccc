#pragma once

#include "core/io/way_out.h"

namespace ckptscope::cli {

/// A remedy with the flag or the command that takes it.
std::string withFlags(Remedy remedy, const std::string& detail);

} // namespace ckptscope::cli
