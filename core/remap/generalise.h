#pragma once

#include "core/remap/rule.h"

/// From one example of a rename to the patterns that could have been meant.
namespace ckptscope {

/// Map rules that turn the path `from` into `to` in every layer, from the loosest to one anchored at the front.
std::vector<MapRule> generalisations(std::string_view from, std::string_view to);

/// The pattern for exactly this key, or for this scope and all below it.
std::string exactPattern(std::string_view path, bool isKey);
/// The same in every layer: each numbered segment matches any number.
std::string allLayersPattern(std::string_view path, bool isKey);

} // namespace ckptscope
