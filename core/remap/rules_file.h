#pragma once

#include "core/io/byte_source.h"
#include "core/remap/rule.h"

namespace ckptscope {

/// Refuses anything that it does not understand, rather than apply part of a file.
Rules readRules(const ByteSource& source);
/// One rule to a line, for a file in `folder`.
std::string rulesText(const Rules& rules, const std::filesystem::path& folder = {});

} // namespace ckptscope
