#pragma once

#include "core/remap/rule.h"

#include <functional>

/// Patterns that pick out a set of keys.
namespace ckptscope::suggest {

/// Patterns that match the key, with the more readable first. Ranges take their numbers from `peers`.
std::vector<std::string> selectorsFor(std::string_view key, const std::vector<std::string_view>& peers);

/// "self_attn.(q|k)_proj", if the patterns differ in just one word.
std::optional<std::string> alternativesOf(const std::vector<std::string>& patterns);

/// Rules of one kind whose patterns differ in one word become one with alternatives, as long as `stillHolds`.
Rules mergeAlternatives(Rules rules, const std::function<bool(const Rules&)>& stillHolds);

/// Patterns that match none of `others`, and each of `wanted` just once: twice would undo a transpose.
std::vector<std::string> patternsFor(const std::vector<std::string>& wanted, std::vector<std::string> others);

/// One rule of a kind, such as a transpose, for the keys in `wanted` and none in `others`.
Rules rulesFor(const Rule& kind, const std::vector<std::string>& wanted, std::vector<std::string> others);

} // namespace ckptscope::suggest
