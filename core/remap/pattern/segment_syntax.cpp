#include "core/remap/pattern/segment_syntax.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope::segments {
namespace {

bool isName(std::string_view text)
{
    return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) { return std::isalpha(letter) != 0; });
}

class Parser {
public:
    Parser(std::string_view text, Side side) : m_text(text), m_rest(text), m_side(side) {}

    Parsed run()
    {
        Parsed parsed;
        parsed.atStart = m_side == Side::From && skip("^");
        const auto finished = [this] { return m_rest.empty() || (m_side == Side::From && m_rest == "$"); };
        for (bool more = !finished(); more; more = skip(".")) {
            Segment& segment = parsed.segments.emplace_back();
            while (!finished() && m_rest[0] != '.') {
                segment.push_back(token());
            }
            if (segment.size() > 1 && std::ranges::count(segment, Token::Kind::DoubleStar, &Token::kind) > 0) {
                fail("** must be a segment of its own");
            }
        }
        parsed.atEnd = skip("$");
        if (!parsed.segments.empty() && (parsed.segments.front().empty() || parsed.segments.back().empty())) {
            fail("a pattern is made of whole segments, so leave out the dot at its start or end");
        }
        return parsed;
    }

private:
    Token token()
    {
        if (skip("**")) {
            return {Token::Kind::DoubleStar};
        }
        if (skip("*")) {
            return {Token::Kind::Star};
        }
        if (skip("(")) {
            return choice();
        }
        if (skip("{")) {
            const std::string_view inside = m_rest.substr(0, m_rest.find('}'));
            m_rest.remove_prefix(inside.size());
            if (!skip("}")) {
                fail("a { is not closed");
            }
            return m_side == Side::From ? capture(inside) : sum(inside);
        }
        std::string text = literal();
        if (text.empty()) {
            fail(fmt::format("{0} cannot stand here; write \\{0} for the character itself", m_rest[0]));
        }
        return {Token::Kind::Literal, std::move(text)};
    }

    std::string literal()
    {
        std::string text;
        while (!m_rest.empty() && !contains(".*{}()|^$", m_rest.substr(0, 1))) {
            if (skip("\\") && (m_rest.empty() || m_rest[0] == '.')) {
                fail("a dot always separates segments and needs no \\; for a regular expression, set the syntax to "
                     "regex");
            }
            text += m_rest[0];
            m_rest.remove_prefix(1);
        }
        return text;
    }

    Token choice()
    {
        Token token{Token::Kind::Choice};
        do {
            token.options.push_back(literal());
        } while (skip("|"));
        if (!skip(")")) {
            fail("alternatives are plain text within one segment, as in (q|k|v)_proj");
        }
        return token;
    }

    /// "i", "i:24-31", "0-3,7" or "-1".
    Token capture(std::string_view inside) const
    {
        if (contains(inside, "*")) {
            return strided(inside);
        }
        Token token{Token::Kind::Index};
        if (const std::string_view name = inside.substr(0, inside.find(':')); isName(name)) {
            token.text = name;
            if (name == inside) {
                return token;
            }
            inside.remove_prefix(name.size() + 1);
        }
        if (const auto back = inside.starts_with('-') ? parseNatural(inside.substr(1)) : std::nullopt; back > 0) {
            token.fromEnd = *back;
            return token;
        }
        for (const std::string_view range : split(inside, ',')) {
            const auto ends = split(range, '-');
            const auto first = parseNatural(trimmed(ends.front()));
            const auto last = parseNatural(trimmed(ends.back()));
            if (ends.size() > 2 || !first || !last || *last < *first) {
                fail("an index is written {i}, {i:24-31}, {0-3,7} or {-1}");
            }
            token.ranges.push_back({*first, *last});
        }
        return token;
    }

    /// "2*i" or "2*i+1".
    Token strided(std::string_view inside) const
    {
        const std::vector<std::string_view> added = split(inside, '+');
        const Term counted = term(added[0], 1);
        const Term offset = added.size() > 1 ? term(added[1], 1) : Term{0};
        if (added.size() > 2 || counted.name.empty() || counted.factor == 0 || !offset.name.empty()) {
            fail("every nth index is written like {2*i} or {3*i+1}");
        }
        return {.kind = Token::Kind::Index, .text = counted.name, .stride = counted.factor, .offset = offset.factor};
    }

    /// "i", "i+16", "3-i", "2*i+1", "-1-i".
    Token sum(std::string_view inside) const
    {
        Token token{.kind = Token::Kind::Index, .fromEnd = inside.starts_with('-') ? 1 : 0};
        const std::string text = (token.fromEnd > 0 ? "0" : "") + std::string(inside);
        for (const std::string_view added : split(text, '+')) {
            int64_t sign = 1;
            for (const std::string_view product : split(added, '-')) {
                token.terms.push_back(term(product, std::exchange(sign, -1)));
            }
        }
        if (std::ranges::all_of(token.terms, &std::string::empty, &Term::name)) {
            fail("braces in a replacement hold a captured index, as in {i} or {i+16}");
        }
        return token;
    }

    Term term(std::string_view product, int64_t sign) const
    {
        constexpr int64_t largest = 1'000'000'000;
        Term result{sign};
        for (const std::string_view factor : split(product, '*')) {
            const auto number = parseNatural(trimmed(factor));
            if (number && *number <= largest && std::abs(result.factor) <= largest) {
                result.factor *= *number;
            } else if (isName(trimmed(factor)) && result.name.empty()) {
                result.name = trimmed(factor);
            } else {
                fail("index arithmetic is written like {i+16}, {3-i} or {2*i+1}");
            }
        }
        return result;
    }

    bool skip(std::string_view text)
    {
        const bool found = m_rest.starts_with(text);
        m_rest.remove_prefix(found ? text.size() : 0);
        return found;
    }

    [[noreturn]] void fail(std::string_view why) const { reject(m_text, why); }

    std::string_view m_text;
    std::string_view m_rest;
    Side m_side;
};

} // namespace

Parsed parse(std::string_view text, Side side)
{
    // Matching takes a level of recursion for each token.
    if (std::ranges::count_if(text, [](char letter) { return contains(".({*", {&letter, 1}); }) >
        limits::patternMarks) {
        reject(text.substr(0, 40), fmt::format("past a safety limit: it has more than {} dots, wildcards and brackets",
                                               limits::patternMarks));
    }
    return Parser(text, side).run();
}

void reject(std::string_view text, std::string_view why)
{
    throw Error(ErrorKind::BadRules, {}, fmt::format("'{}' is not valid: {}", text, why));
}

} // namespace ckptscope::segments
