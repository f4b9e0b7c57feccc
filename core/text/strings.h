#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Taking strings apart and comparing them.
namespace ckptscope {

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
bool contains(std::string_view text, std::string_view part);
/// Of ASCII letters only.
std::string lowerCase(std::string_view text);
/// "12" of "layer12"; may be empty.
std::string_view trailingDigits(std::string_view text);
/// "3" and "1" of "blocks.3.fc1".
std::vector<std::string_view> digitRuns(std::string_view text);
size_t sharedSuffixLength(std::string_view first, std::string_view second);

/// A decimal number with no sign and nothing around it.
std::optional<int64_t> parseNatural(std::string_view text);
/// Orders runs of digits by value, so that "layer2" comes before "layer10".
bool naturalLess(std::string_view left, std::string_view right);

} // namespace ckptscope
