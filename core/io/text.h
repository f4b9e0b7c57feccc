#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckptscope {

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
bool contains(std::string_view text, std::string_view part);
/// Of ASCII letters only.
std::string lowerCase(std::string_view text);
/// "12" of "layer12"; may be empty.
std::string_view trailingDigits(std::string_view text);
size_t sharedSuffixLength(std::string_view first, std::string_view second);

/// A decimal number with no sign and nothing around it.
std::optional<int64_t> parseNatural(std::string_view text);
/// Orders runs of digits by value, so that "layer2" comes before "layer10".
bool naturalLess(std::string_view left, std::string_view right);

/// The text of a file as UTF-8, going by its byte-order mark if it has one.
std::string decodeText(const std::string& bytes);
void appendUtf8(std::string& out, uint32_t code);
bool isUtf8(std::string_view text);
std::string latin1ToUtf8(std::string_view bytes);
/// Escapes control characters and invalid bytes, so that text from a file cannot drive a terminal.
std::string printable(std::string_view text);

/// "1 key", "2 keys".
std::string counted(int64_t count, std::string_view noun);
/// "79.3 M".
std::string shortCount(int64_t count);
/// "1.5 GB".
std::string shortBytes(int64_t bytes);
/// "a, b, c and 4 more".
std::string listSome(std::span<const std::string> items, size_t most = 5);

} // namespace ckptscope
