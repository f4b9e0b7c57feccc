#pragma once

#include "core/suggest/renames.h"

/// The patterns that one example allows, for the caller to try out.
namespace ckptscope::suggest {

/// For each first edit that the example's name could take towards its goal, the rules for it from the loosest to the
/// narrowest. The other keys show how its numbers change.
std::vector<std::vector<MapRule>> editsFor(const std::vector<Renaming>& keys, size_t example);

/// Patterns that match the key, with the more readable first. Ranges take their numbers from `peers`.
std::vector<std::string> selectorsFor(std::string_view key, const std::vector<std::string_view>& peers);

/// "self_attn.(q|k)_proj", if the patterns differ in just one word.
std::optional<std::string> alternativesOf(const std::vector<std::string>& patterns);

} // namespace ckptscope::suggest
