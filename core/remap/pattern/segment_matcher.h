#pragma once

#include "core/remap/pattern/segment_syntax.h"

#include <optional>
#include <set>
#include <span>
#include <string_view>

namespace ckptscope {
class LastNumbers;
}

namespace ckptscope::segments {

using Parts = std::span<const std::string_view>;

struct Capture {
    const Token* token = nullptr;
    std::string_view text;
    size_t option = 0;
};

/// Tries a pattern at places of one key, and records what its tokens took.
class Matcher {
public:
    explicit Matcher(bool toTheEnd, std::string_view key = {}, const LastNumbers* last = nullptr)
        : m_toTheEnd(toTheEnd), m_key(key), m_last(last)
    {
    }

    /// The highest number that any key has where this one has these digits.
    std::optional<int64_t> highestAt(std::string_view digits) const;

    /// Returns how many parts of the key are left after the match.
    std::optional<size_t> match(std::span<const Segment> pattern, Parts parts);
    const std::vector<Capture>& captures() const { return m_captures; }
    void add(const Capture& capture) { m_captures.push_back(capture); }
    /// Call after each match that has succeeded.
    void clear();

private:
    bool matchTokens(std::span<const Token> tokens, std::string_view text);
    /// Notes a try of a segment or a token at a place, and returns whether it is the first. A second would fail as the
    /// first did, and without this the time would be exponential.
    bool isFirstTry(const void* what, const void* place);

    bool m_toTheEnd;
    std::string_view m_key;
    const LastNumbers* m_last;
    std::vector<Capture> m_captures;
    int64_t m_tries = 0;
    std::set<std::pair<const void*, const void*>> m_tried;
};

} // namespace ckptscope::segments
