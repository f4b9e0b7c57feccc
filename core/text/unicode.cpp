#include "core/text/unicode.h"

#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <utf8.h>

#include <functional>
#include <numeric>

namespace ckptscope {
namespace {

std::string utf16ToUtf8(std::string_view bytes, bool bigEndian)
{
    std::u16string units;
    for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
        units += static_cast<char16_t>(static_cast<uint8_t>(bytes[bigEndian ? 0 : 1]) << 8 |
                                       static_cast<uint8_t>(bytes[bigEndian ? 1 : 0]));
    }
    // The head of a file may end in the first half of a pair.
    while (!units.empty() && (units.back() & 0xFC00) == 0xD800) {
        units.pop_back();
    }
    std::string text;
    utf8::unchecked::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    return text;
}

bool isControl(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code < 0xA0);
}

/// These make text read in another order than it has.
bool isDirectionOverride(uint32_t code)
{
    return (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

} // namespace

std::string decodeText(const std::string& bytes)
{
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
        return utf16ToUtf8(std::string_view(bytes).substr(2), bytes[0] == '\xFE');
    }
    return bytes.starts_with("\xEF\xBB\xBF") ? bytes.substr(3) : bytes;
}

void appendUtf8(std::string& out, uint32_t code)
{
    utf8::unchecked::append(code, std::back_inserter(out));
}

bool isUtf8(std::string_view text)
{
    const bool isAscii = std::reduce(text.begin(), text.end(), char{0}, std::bit_or<>()) >> 7 == 0;
    return isAscii || utf8::is_valid(text.begin(), text.end());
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
    const char* const end = text.data() + text.size();
    for (const char* next = text.data(); next != end;) {
        for (const char* const invalid = utf8::find_invalid(next, end); next != invalid;) {
            const char* const start = next;
            if (const uint32_t code = utf8::unchecked::next(next); isControl(code)) {
                safe += fmt::format("\\x{:02x}", code);
            } else if (isDirectionOverride(code)) {
                safe += fmt::format("\\u{:04x}", code);
            } else {
                safe.append(start, next);
            }
        }
        if (next != end) {
            safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(*next++));
        }
    }
    return safe;
}

} // namespace ckptscope
