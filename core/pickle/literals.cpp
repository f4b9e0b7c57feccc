#include "core/pickle/literals.h"

#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>

#include <charconv>
#include <cstring>

namespace ckptscope::pickle {
namespace {

[[noreturn]] void malformed(std::string_view what)
{
    throw damaged({}, fmt::format("its pickle holds a malformed {}", what));
}

/// Takes up to `width` digits off the front of `text`.
uint32_t takeDigits(std::string_view& text, size_t width, int base)
{
    const std::string_view digits = text.substr(0, width);
    uint32_t value = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (failure != std::errc()) {
        malformed("escape");
    }
    text.remove_prefix(end - digits.data());
    return value;
}

} // namespace

Object decimalLiteral(std::string_view text)
{
    if (text == "00" || text == "01") {
        return {.kind = Kind::Bool, .integer = text == "01"};
    }
    if (text.ends_with('L')) {
        text.remove_suffix(1);
    }
    Object number{.kind = Kind::Int};
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number.integer);
    if (failure == std::errc::invalid_argument || end != text.data() + text.size()) {
        malformed("integer");
    }
    return failure == std::errc() ? number : Object{.kind = Kind::BigInt, .text = std::string(text)};
}

Object floatLiteral(std::string_view text)
{
    Object number{.kind = Kind::Float};
    if (std::from_chars(text.data(), text.data() + text.size(), number.real).ec == std::errc::invalid_argument) {
        malformed("float");
    }
    return number;
}

Object binaryInteger(std::string_view bytes)
{
    const bool negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
    if (bytes.size() <= sizeof(int64_t)) {
        Object number{.kind = Kind::Int, .integer = negative ? -1 : 0};
        std::memcpy(&number.integer, bytes.data(), bytes.size());
        return number;
    }
    std::string magnitude(bytes);
    bool carry = true;
    for (char& byte : magnitude) {
        if (negative) {
            byte = static_cast<char>(~byte + (carry ? 1 : 0));
            carry = carry && byte == 0;
        }
    }
    std::string digits;
    for (size_t i = magnitude.size(); i-- > 0;) {
        digits += fmt::format("{:02x}", static_cast<uint8_t>(magnitude[i]));
    }
    digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
    return {.kind = Kind::BigInt, .text = (negative ? "-0x" : "0x") + digits};
}

Object python2String(std::string bytes)
{
    return {.kind = Kind::String, .text = isUtf8(bytes) ? std::move(bytes) : latin1ToUtf8(bytes)};
}

std::string unquote(std::string_view literal)
{
    if (literal.size() < 2 || literal.front() != literal.back() || !contains("'\"", literal.substr(0, 1))) {
        malformed("string");
    }
    constexpr std::string_view escapes = "abfnrtv";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v";
    std::string bytes;
    for (std::string_view rest = literal.substr(1, literal.size() - 2); !rest.empty();) {
        const bool escaped = rest.size() > 1 && rest[0] == '\\';
        rest.remove_prefix(escaped ? 1 : 0);
        const char next = rest[0];
        if (escaped && next >= '0' && next <= '7') {
            bytes += static_cast<char>(takeDigits(rest, 3, 8));
            continue;
        }
        rest.remove_prefix(1);
        if (escaped && next == 'x') {
            bytes += static_cast<char>(takeDigits(rest, 2, 16));
        } else {
            const size_t known = escaped ? escapes.find(next) : std::string_view::npos;
            bytes += known == std::string_view::npos ? next : meanings[known];
        }
    }
    return bytes;
}

std::string decodeRawUnicode(std::string_view text)
{
    std::string utf8;
    while (!text.empty()) {
        if (text.starts_with("\\u") || text.starts_with("\\U")) {
            const size_t width = text[1] == 'u' ? 4 : 8;
            text.remove_prefix(2);
            appendUtf8(utf8, takeDigits(text, width, 16));
        } else {
            appendUtf8(utf8, static_cast<uint8_t>(text[0]));
            text.remove_prefix(1);
        }
    }
    return utf8;
}

} // namespace ckptscope::pickle
