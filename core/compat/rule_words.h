#pragma once

#include <array>
#include <string_view>

/// The choices of a rules file, in the order of their enums.
namespace ckptscope::words {

constexpr auto syntaxNames = std::to_array<std::string_view>({"segments", "prefix", "regex"});
constexpr auto paddingNames = std::to_array<std::string_view>({"zeros", "mean", "model"});
constexpr auto rotaryNames = std::to_array<std::string_view>({"pairs", "halves"});

} // namespace ckptscope::words
