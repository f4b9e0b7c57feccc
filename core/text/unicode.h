#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// Bytes as UTF-8 text, and text that is safe to print.
namespace ckptscope {

/// The text of a file as UTF-8, going by its byte-order mark if it has one.
std::string decodeText(const std::string& bytes);
void appendUtf8(std::string& out, uint32_t code);
bool isUtf8(std::string_view text);
std::string latin1ToUtf8(std::string_view bytes);

/// Escapes control characters and invalid bytes, so that text from a file cannot drive a terminal.
std::string printable(std::string_view text);

} // namespace ckptscope
