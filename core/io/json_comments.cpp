#include "core/io/json_comments.h"

#include <algorithm>
#include <string_view>

namespace ckptscope {
namespace {

constexpr size_t nowhere = std::string_view::npos;

/// 0 if `text` starts with none. One that is never closed is left for the parser to report.
size_t commentLength(std::string_view text)
{
    if (text.starts_with("//")) {
        return std::min(text.find_first_of("\r\n"), text.size());
    }
    const size_t end = text.starts_with("/*") ? text.find("*/", 2) : nowhere;
    return end == nowhere ? 0 : end + 2;
}

size_t closingQuote(std::string_view text, size_t opening)
{
    size_t at = opening + 1;
    while (at < text.size() && text[at] != '"') {
        at += text[at] == '\\' ? 2 : 1;
    }
    return at;
}

} // namespace

std::string withoutComments(std::string json)
{
    size_t commaAfterValue = nowhere;
    bool isAfterValue = false;
    for (size_t at = 0; at < json.size(); ++at) {
        const char letter = json[at];
        if (letter == '/') {
            const size_t length = commentLength(std::string_view(json).substr(at));
            if (length == 0) {
                break;
            }
            std::replace_if(&json[at], &json[at] + length, [](char each) { return each != '\n'; }, ' ');
            at += length - 1;
        } else if (letter > ' ') {
            if ((letter == '}' || letter == ']') && commaAfterValue != nowhere) {
                json[commaAfterValue] = ' ';
            }
            commaAfterValue = letter == ',' && isAfterValue ? at : nowhere;
            isAfterValue = letter != ',' && letter != '[' && letter != '{' && letter != ':';
            at = letter == '"' ? closingQuote(json, at) : at;
        }
    }
    return json;
}

} // namespace ckptscope
