#pragma once

#include <string>

namespace ckptscope {

/// Blanks out what people type and JSON lacks: `//` and `/* */` comments, and a comma before a closing bracket. All
/// else keeps its line and column, so that errors name the right place.
std::string withoutComments(std::string json);

} // namespace ckptscope
