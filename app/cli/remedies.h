#pragma once

#include "core/io/way_out.h"
#include "core/text/json.h"

namespace ckptscope::cli {

/// A remedy with the flag or the command that takes it.
std::string withFlags(Remedy remedy, const std::string& detail);

/// Its file, cause and way out, for the Python package.
Json errorJson(const std::exception& failure);

} // namespace ckptscope::cli
