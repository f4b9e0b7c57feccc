#include "core/compat/plain_json.h"

#include <charconv>

namespace ckptscope {

void PlainJson::skipSpace()
{
    while (!m_rest.empty() && (m_rest[0] == ' ' || m_rest[0] == '\n' || m_rest[0] == '\r' || m_rest[0] == '\t')) {
        m_rest.remove_prefix(1);
    }
}

bool PlainJson::isAtEnd()
{
    skipSpace();
    return m_rest.empty();
}

bool PlainJson::take(char mark)
{
    const bool isThere = !isAtEnd() && m_rest[0] == mark;
    m_rest.remove_prefix(isThere ? 1 : 0);
    return isThere;
}

bool PlainJson::takeString(std::string_view& text)
{
    const size_t end = take('"') ? m_rest.find('"') : std::string_view::npos;
    if (end == std::string_view::npos) {
        return false;
    }
    text = m_rest.substr(0, end);
    m_rest.remove_prefix(end + 1);
    unsigned char unusual = 0; // with no early exit, so that the loop vectorises
    for (const char letter : text) {
        unusual |= static_cast<unsigned char>(static_cast<signed char>(letter) < ' ') |
                   static_cast<unsigned char>(letter == '\\');
    }
    return unusual == 0;
}

bool PlainJson::takeNatural(int64_t& number)
{
    if (isAtEnd() || m_rest[0] == '-') {
        return false;
    }
    const auto [end, failure] = std::from_chars(m_rest.data(), m_rest.data() + m_rest.size(), number);
    const bool hasLeadingZero = m_rest[0] == '0' && end - m_rest.data() > 1;
    m_rest.remove_prefix(end - m_rest.data());
    return failure == std::errc() && !hasLeadingZero;
}

bool PlainJson::takeNested(std::string_view& text)
{
    if (isAtEnd() || (m_rest[0] != '{' && m_rest[0] != '[')) {
        return false;
    }
    int64_t depth = 0;
    bool isInString = false;
    for (size_t at = 0; at < m_rest.size(); ++at) {
        const char letter = m_rest[at];
        if (letter == '\\' || letter == '"' || isInString) {
            at += letter == '\\' ? 1 : 0;
            isInString = isInString != (letter == '"');
        } else if (letter == '{' || letter == '[') {
            ++depth;
        } else if ((letter == '}' || letter == ']') && --depth == 0) {
            text = m_rest.substr(0, at + 1);
            m_rest.remove_prefix(at + 1);
            return true;
        }
    }
    return false;
}

} // namespace ckptscope
