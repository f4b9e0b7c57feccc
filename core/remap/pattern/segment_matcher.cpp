#include "core/remap/pattern/segment_matcher.h"

#include "core/remap/pattern/last_numbers.h"
#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::segments {
namespace {

using Kind = Token::Kind;

/// Ordinary patterns need fewer, and so never pay for the notes.
constexpr int64_t unnotedTries = 1000;

} // namespace

std::optional<int64_t> Matcher::highestAt(std::string_view digits) const
{
    return m_last ? m_last->at(m_key, digits.data() - m_key.data()) : std::nullopt;
}

void Matcher::clear()
{
    m_captures.clear();
    m_tried.clear();
    m_tries = 0;
}

bool Matcher::isFirstTry(const void* what, const void* place)
{
    return ++m_tries <= unnotedTries || m_tried.emplace(what, place).second;
}

std::optional<size_t> Matcher::match(std::span<const Segment> pattern, Parts parts)
{
    if (pattern.empty()) {
        return m_toTheEnd && !parts.empty() ? std::nullopt : std::optional(parts.size());
    }
    const Segment& segment = pattern.front();
    if (!isFirstTry(&segment, parts.data())) {
        return std::nullopt;
    }
    const size_t mark = m_captures.size();
    if (!segment.empty() && segment[0].kind == Kind::DoubleStar) {
        for (size_t count = parts.size() + 1; count-- > 0; m_captures.resize(mark)) {
            m_captures.push_back(
                {segment.data(), count == 0 ? "" : std::string_view(parts[0].begin(), parts[count - 1].end())});
            if (const auto left = match(pattern.subspan(1), parts.subspan(count))) {
                return left;
            }
        }
        return std::nullopt;
    }
    const auto left =
        !parts.empty() && matchTokens(segment, parts[0]) ? match(pattern.subspan(1), parts.subspan(1)) : std::nullopt;
    if (!left) {
        m_captures.resize(mark);
    }
    return left;
}

bool Matcher::matchTokens(std::span<const Token> tokens, std::string_view text)
{
    if (tokens.empty()) {
        return text.empty();
    }
    const Token& token = tokens.front();
    if (!isFirstTry(&token, text.data())) {
        return false;
    }
    const auto take = [&](size_t length, size_t option = 0) {
        m_captures.push_back({&token, text.substr(0, length), option});
        const bool matched = matchTokens(tokens.subspan(1), text.substr(length));
        if (!matched) {
            m_captures.pop_back();
        }
        return matched;
    };
    if (token.kind == Kind::Literal) {
        return text.starts_with(token.text) && take(token.text.size());
    }
    if (token.kind == Kind::Index) {
        const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
        const auto number = parseNatural(digits);
        const auto holds = [&](const Range& range) { return *number >= range.first && *number <= range.last; };
        if (number && token.fromEnd > 0) {
            const auto highest = highestAt(digits);
            return highest && *highest - *number == token.fromEnd - 1 && take(digits.size());
        }
        return number && *number >= token.offset && (*number - token.offset) % token.stride == 0 &&
               (token.ranges.empty() || std::ranges::any_of(token.ranges, holds)) && take(digits.size());
    }
    for (size_t option = 0; option < token.options.size(); ++option) {
        if (text.starts_with(token.options[option]) && take(token.options[option].size(), option)) {
            return true;
        }
    }
    if (token.kind != Kind::Star) {
        return false;
    }
    // Where this star has been tried further on, so has every longer run from here.
    size_t longest = m_tried.empty() ? text.size() : 0;
    while (longest < text.size() && !m_tried.contains({&token, &text[longest] + 1})) {
        ++longest;
    }
    for (size_t length = longest + 1; length-- > 0;) {
        if (take(length)) {
            return true;
        }
    }
    return false;
}

} // namespace ckptscope::segments
