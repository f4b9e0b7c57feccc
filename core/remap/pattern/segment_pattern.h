#pragma once

#include "core/remap/pattern/pattern.h"

namespace ckptscope {

std::unique_ptr<const Pattern> compileSegmentPattern(const std::string& from, const std::string& to);

} // namespace ckptscope
