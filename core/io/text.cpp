#include "core/io/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace ckptscope {
namespace {

constexpr std::string_view digits = "0123456789";

/// The length of the valid UTF-8 sequence at the front of `text`, or 0.
size_t sequenceLength(std::string_view text)
{
    const auto byteAt = [text](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
    const int lead = byteAt(0);
    if (lead < 0x80) {
        return 1;
    }
    const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    // These bounds rule out overlong forms, surrogates and anything past U+10FFFF.
    const int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    bool valid = lead >= 0xC2 && lead <= 0xF4 && byteAt(1) >= lowest && byteAt(1) <= highest;
    for (size_t i = 2; i < length; ++i) {
        valid = valid && (byteAt(i) & 0xC0) == 0x80;
    }
    return valid ? length : 0;
}

std::string utf16ToUtf8(std::string_view bytes, bool bigEndian)
{
    const auto unitAt = [&](size_t i) -> uint32_t {
        return (static_cast<uint8_t>(bytes[bigEndian ? i : i + 1]) << 8) |
               static_cast<uint8_t>(bytes[bigEndian ? i + 1 : i]);
    };
    std::string text;
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
        uint32_t code = unitAt(i);
        if ((code & 0xFC00) == 0xD800 && i + 3 < bytes.size()) {
            i += 2;
            code = 0x10000 + ((code & 0x3FF) << 10) + (unitAt(i) & 0x3FF);
        }
        appendUtf8(text, code);
    }
    return text;
}

std::string scaled(int64_t amount, std::span<const std::string_view> units)
{
    auto value = static_cast<double>(amount);
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < units.size(); ++unit) {
        value /= 1000;
    }
    return unit == 0 ? fmt::format("{}{}", amount, units[0]) : fmt::format("{:.1f}{}", value, units[unit]);
}

std::string_view takeNumber(std::string_view& text)
{
    std::string_view number = text.substr(0, text.find_first_not_of(digits));
    text.remove_prefix(number.size());
    return number.substr(std::min(number.find_first_not_of('0'), number.size()));
}

/// U+202A to U+202E and U+2066 to U+2069, which make text read in another order than it has.
bool isDirectionOverride(std::string_view character)
{
    const auto last = static_cast<uint8_t>(character.back());
    return (character.starts_with("\xE2\x80") && last >= 0xAA && last <= 0xAE) ||
           (character.starts_with("\xE2\x81") && last >= 0xA6 && last <= 0xA9);
}

} // namespace

std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    parts.reserve(std::ranges::count(text, separator) + 1);
    for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
        parts.push_back(text.substr(0, end));
    }
    parts.push_back(text);
    return parts;
}

std::string_view trimmed(std::string_view text)
{
    constexpr std::string_view space = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
    return text.substr(0, text.find_last_not_of(space) + 1);
}

bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}

std::string lowerCase(std::string_view text)
{
    std::string lower(text);
    for (char& letter : lower) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return lower;
}

std::string_view trailingDigits(std::string_view text)
{
    return text.substr(text.find_last_not_of(digits) + 1);
}

size_t sharedSuffixLength(std::string_view first, std::string_view second)
{
    return std::ranges::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).in1 - first.rbegin();
}

std::optional<int64_t> parseNatural(std::string_view text)
{
    int64_t number = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (failure != std::errc() || end != text.data() + text.size() || text.starts_with('-')) {
        return std::nullopt;
    }
    return number;
}

bool naturalLess(std::string_view left, std::string_view right)
{
    const bool tieBreak = left < right;
    while (!left.empty() && !right.empty()) {
        if (contains(digits, left.substr(0, 1)) && contains(digits, right.substr(0, 1))) {
            const std::string_view first = takeNumber(left);
            const std::string_view second = takeNumber(right);
            if (first != second) {
                return std::pair(first.size(), first) < std::pair(second.size(), second);
            }
        } else if (left[0] != right[0]) {
            return left < right;
        } else {
            left.remove_prefix(1);
            right.remove_prefix(1);
        }
    }
    return left.empty() && right.empty() ? tieBreak : left.empty();
}

std::string decodeText(const std::string& bytes)
{
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
        return utf16ToUtf8(std::string_view(bytes).substr(2), bytes[0] == '\xFE');
    }
    return bytes.starts_with("\xEF\xBB\xBF") ? bytes.substr(3) : bytes;
}

void appendUtf8(std::string& out, uint32_t code)
{
    const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    const uint32_t lead = following == 0 ? 0 : 0xFF80U >> following;
    out += static_cast<char>(lead | (code >> (6 * following)));
    for (int i = following - 1; i >= 0; --i) {
        out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
    }
}

bool isUtf8(std::string_view text)
{
    for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
        length = sequenceLength(text);
        if (length == 0) {
            return false;
        }
    }
    return true;
}

std::string latin1ToUtf8(std::string_view bytes)
{
    std::string text;
    for (const char byte : bytes) {
        appendUtf8(text, static_cast<uint8_t>(byte));
    }
    return text;
}

std::string printable(std::string_view text)
{
    std::string safe;
    while (!text.empty()) {
        const size_t length = sequenceLength(text);
        const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
        const bool control = character < " " || character == "\x7F" || (length == 2 && character < "\xC2\xA0");
        if (length == 0 || control) {
            safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(character.back()));
        } else if (isDirectionOverride(character)) {
            safe += fmt::format("\\u20{:02x}", (character[1] & 0x3) << 6 | (character[2] & 0x3F));
        } else {
            safe += character;
        }
        text.remove_prefix(character.size());
    }
    return safe;
}

std::string counted(int64_t count, std::string_view noun)
{
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortCount(int64_t count)
{
    return scaled(count, std::to_array<std::string_view>({"", " K", " M", " B", " T"}));
}

std::string shortBytes(int64_t bytes)
{
    return scaled(bytes, std::to_array<std::string_view>({" B", " kB", " MB", " GB", " TB"}));
}

std::string listSome(std::span<const std::string> items, size_t most)
{
    const size_t shown = std::min(items.size(), most);
    const std::string list = fmt::format("{}", fmt::join(items.first(shown), ", "));
    return shown == items.size() ? list : fmt::format("{} and {} more", list, items.size() - shown);
}

} // namespace ckptscope
