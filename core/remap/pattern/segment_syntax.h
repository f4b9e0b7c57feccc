#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The parsed form of a Segments pattern, or of its replacement.
namespace ckptscope::segments {

struct Range {
    int64_t first = 0;
    int64_t last = 0;
};

/// `factor * name`, or just `factor` if the name is empty.
struct Term {
    int64_t factor = 1;
    std::string name{};
};

struct Token {
    enum class Kind { Literal, Star, DoubleStar, Choice, Index };

    Kind kind = Kind::Literal;
    /// A Literal's text, or the name that an Index captures.
    std::string text{};
    std::vector<std::string> options{};
    /// The numbers that an Index accepts; any if empty.
    std::vector<Range> ranges{};
    /// What an Index in a replacement adds up.
    std::vector<Term> terms{};
    /// For {-1} it is 1. In a replacement such as {-1-i}, the sum counts from the end of the list that i is in.
    int64_t fromEnd = 0;
    /// {2*i+1} accepts every second number from 1 on, and i counts those.
    int64_t stride = 1;
    int64_t offset = 0;
};

using Segment = std::vector<Token>;

struct Parsed {
    bool atStart = false;
    bool atEnd = false;
    std::vector<Segment> segments{};
};

enum class Side { From, To };

/// Throws an Error that quotes the text and says what is wrong.
Parsed parse(std::string_view text, Side side);
[[noreturn]] void reject(std::string_view text, std::string_view why);

} // namespace ckptscope::segments
