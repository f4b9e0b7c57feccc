#include "core/remap/pattern/segment_pattern.h"

#include "core/io/checked.h"
#include "core/remap/pattern/last_numbers.h"
#include "core/remap/pattern/segment_matcher.h"
#include "core/remap/pattern/segment_syntax.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

using namespace segments;
using Kind = Token::Kind;

constexpr size_t maxWildcards = 6;

std::vector<const Token*> tokensOf(const Parsed& parsed, Kind kind)
{
    std::vector<const Token*> tokens;
    for (const Segment& segment : parsed.segments) {
        for (const Token& token : segment) {
            if (token.kind == kind) {
                tokens.push_back(&token);
            }
        }
    }
    return tokens;
}

constexpr size_t none = std::string_view::npos;

/// Looks first for the letter at `rare`, since keys are full of the common ones.
size_t findIn(std::string_view text, std::string_view part, size_t rare, size_t from)
{
    for (size_t at = text.find(part[rare], from + rare); at != none; at = text.find(part[rare], at + 1)) {
        if (text.substr(at - rare, part.size()) == part) {
            return at - rare;
        }
    }
    return none;
}

size_t placeOfRarestLetter(std::string_view text)
{
    constexpr std::string_view byFrequency = ".etlrsaonpi_wghmdc1";
    return std::ranges::max_element(text, {}, [&](char letter) { return byFrequency.find(letter); }) - text.begin();
}

/// Empty unless it is all plain segments.
std::string literalText(const Parsed& parsed)
{
    std::string text;
    for (const Segment& segment : parsed.segments) {
        if (segment.size() != 1 || segment[0].kind != Kind::Literal) {
            return {};
        }
        text += (text.empty() ? "" : ".") + segment[0].text;
    }
    return text;
}

class SegmentPattern : public NumberingPattern {
public:
    SegmentPattern(const std::string& from, const std::string& to, bool numbers, LastNumbersPtr last = nullptr)
        : m_from(parse(from, Side::From)), m_to(parse(to, Side::To)), m_last(std::move(last))
    {
        if (tokensOf(m_from, Kind::Star).size() + tokensOf(m_from, Kind::DoubleStar).size() > maxWildcards) {
            reject(from, fmt::format("it has more than {} wildcards", maxWildcards));
        }
        for (const Token* literal : tokensOf(m_from, Kind::Literal)) {
            m_needle = literal->text.size() > m_needle.size() ? literal->text : m_needle;
        }
        m_fromText = literalText(m_from);
        m_rare = placeOfRarestLetter(m_fromText);
        m_toText = literalText(m_to);
        pairWildcards(to);
        checkIndices(from, to, numbers);
    }

    bool matches(std::string_view key) const override { return scan(key, false).has_value(); }
    std::optional<std::string> rewrite(std::string_view key) const override { return scan(key, true); }
    std::optional<std::string> rewriteNumbered(std::string_view key, int64_t number) const override
    {
        return scan(key, true, std::to_string(number));
    }

private:
    /// The nth `*`, `**` or `(a|b)` of the replacement stands for the nth of the pattern.
    void pairWildcards(const std::string& to)
    {
        for (const Kind kind : {Kind::Star, Kind::DoubleStar, Kind::Choice}) {
            const auto givers = tokensOf(m_from, kind);
            const auto takers = tokensOf(m_to, kind);
            for (size_t i = 0; i < takers.size(); ++i) {
                if (i >= givers.size() || givers[i]->options.size() != takers[i]->options.size()) {
                    reject(to, "each *, ** and (a|b) needs its like in the pattern, with as many alternatives");
                }
                m_partners.emplace_back(takers[i], givers[i]);
            }
        }
    }

    void checkIndices(const std::string& from, const std::string& to, bool numbers)
    {
        std::vector<std::string> names{""};
        for (const Token* index : tokensOf(m_from, Kind::Index)) {
            if (!index->text.empty() && std::ranges::count(names, index->text) > 0) {
                reject(from, fmt::format("it captures {{{}}} twice", index->text));
            }
            names.push_back(index->text);
        }
        for (const Token* index : tokensOf(m_to, Kind::Index)) {
            for (const Term& term : index->terms) {
                if (std::ranges::count(names, term.name) > 0) {
                    continue;
                }
                if (!numbers || !m_counter.text.empty()) {
                    reject(to, fmt::format("the pattern does not capture {{{}}}", term.name));
                }
                m_counter.text = names.emplace_back(term.name);
            }
        }
        if (numbers && m_counter.text.empty()) {
            reject(to, "it needs a new index, such as {n}, for the number of each part");
        }
    }

    /// Most rules rename plain segments, and most keys meet every rule.
    std::optional<std::string> scanLiteral(std::string_view key, bool replace) const
    {
        std::optional<std::string> result;
        size_t copied = 0;
        for (size_t at = m_from.atStart ? (key.starts_with(m_fromText) ? 0 : none) : findIn(key, m_fromText, m_rare, 0);
             at != none; at = m_from.atStart ? none : findIn(key, m_fromText, m_rare, at + 1)) {
            const size_t end = at + m_fromText.size();
            if (at < copied || (at > 0 && key[at - 1] != '.') ||
                (end < key.size() && (m_from.atEnd || key[end] != '.'))) {
                continue;
            }
            if (!replace) {
                return std::string();
            }
            if (!result) {
                result.emplace().reserve(key.size() - m_fromText.size() + m_toText.size());
            }
            result->append(key.substr(copied, at - copied)).append(m_toText);
            copied = end;
        }
        if (result) {
            result->append(key.substr(copied));
        }
        return result;
    }

    std::optional<std::string> scan(std::string_view key, bool replace, std::string_view number = "0") const
    {
        if (!m_fromText.empty() && (!replace || !m_toText.empty())) {
            return scanLiteral(key, replace);
        }
        if (!contains(key, m_needle)) {
            return std::nullopt;
        }
        const std::vector<std::string_view> parts = split(key, '.');
        Matcher matcher(m_from.atEnd, key, m_last.get());
        // Each segment with a dot after it.
        std::string result;
        result.reserve(replace ? 2 * key.size() : 0);
        bool found = false;
        for (size_t at = 0; at <= parts.size();) {
            const auto left =
                m_from.atStart && at > 0 ? std::nullopt : matcher.match(m_from.segments, Parts(parts).subspan(at));
            const size_t length = left ? parts.size() - at - *left : 0;
            // Only a bare anchor may match nothing: it inserts.
            if (left && (length > 0 || m_from.segments.empty())) {
                if (!replace) {
                    return std::string();
                }
                found = true;
                if (!m_counter.text.empty()) {
                    matcher.add({&m_counter, number});
                }
                appendReplacement(matcher, result);
            }
            if (left) {
                matcher.clear();
            }
            if (replace && length == 0 && at < parts.size()) {
                result.append(parts[at]) += '.';
            }
            at += std::max<size_t>(length, 1);
        }
        return found ? std::optional(result.substr(0, result.size() - 1)) : std::nullopt;
    }

    void appendReplacement(const Matcher& matcher, std::string& result) const
    {
        for (const Segment& segment : m_to.segments) {
            const size_t before = result.size();
            for (const Token& token : segment) {
                result += expand(token, matcher);
            }
            if (result.size() > before || segment.empty()) {
                result += '.';
            }
        }
    }

    std::string expand(const Token& token, const Matcher& matcher) const
    {
        if (token.kind == Kind::Literal) {
            return token.text;
        }
        if (token.kind == Kind::Index) {
            return evaluate(token, matcher);
        }
        const Token* partner = std::ranges::find(m_partners, &token, &Partners::first)->second;
        const Capture& capture = *std::ranges::find(matcher.captures(), partner, &Capture::token);
        return token.kind == Kind::Choice ? token.options[capture.option] : std::string(capture.text);
    }

    std::string evaluate(const Token& index, const Matcher& matcher) const
    {
        const std::vector<Term>& terms = index.terms;
        const std::vector<Capture>& captures = matcher.captures();
        const auto captureOf = [&captures](const std::string& name) {
            return *std::ranges::find_if(captures, [&name](const Capture& capture) {
                return capture.token->kind == Kind::Index && capture.token->text == name;
            });
        };
        const auto valueOf = [](const Capture& capture) {
            return (*parseNatural(capture.text) - capture.token->offset) / capture.token->stride;
        };
        if (terms.size() == 1 && terms[0].factor == 1) {
            const Capture capture = captureOf(terms[0].name);
            const bool isAsWritten = capture.token->stride == 1 && capture.token->offset == 0; // with any leading zeros
            return isAsWritten ? std::string(capture.text) : std::to_string(valueOf(capture));
        }
        int64_t total = 0;
        if (index.fromEnd > 0) {
            const std::string& name = std::ranges::find_if_not(terms, &std::string::empty, &Term::name)->name;
            const auto highest = name == m_counter.text || captureOf(name).token->stride != 1
                                     ? std::nullopt
                                     : matcher.highestAt(captureOf(name).text);
            if (!highest) {
                throw Error(ErrorKind::BadRules, {}, fmt::format("the last number of {{{}}} is not known", name));
            }
            total = checkedAdd(*highest, 1);
        }
        for (const Term& term : terms) {
            const int64_t value = term.name.empty() ? 1 : valueOf(captureOf(term.name));
            total = checkedAdd(total, checkedMultiply(term.factor, value));
        }
        if (total < 0) {
            throw Error(ErrorKind::BadRules, {}, fmt::format("the index comes out as {}", total));
        }
        return std::to_string(total);
    }

    using Partners = std::pair<const Token*, const Token*>;

    Parsed m_from;
    Parsed m_to;
    LastNumbersPtr m_last;
    /// Text that every match contains, to pass over most keys cheaply.
    std::string m_needle;
    std::string m_fromText;
    size_t m_rare = 0;
    std::string m_toText;
    std::vector<Partners> m_partners;
    /// The index that rewriteNumbered supplies, if it has a name.
    Token m_counter{Kind::Index};
};

} // namespace

std::unique_ptr<const Pattern> compileSegmentPattern(const std::string& from, const std::string& to)
{
    return std::make_unique<SegmentPattern>(from, to, false);
}

std::unique_ptr<const NumberingPattern> compileCountingPattern(const std::string& from, const std::string& to,
                                                               bool numbersParts, LastNumbersPtr last)
{
    return std::make_unique<SegmentPattern>(from, to, numbersParts, std::move(last));
}

std::unique_ptr<const NumberingPattern> compileNumberingPattern(const std::string& from, const std::string& to)
{
    compilePattern(Syntax::Segments, from); // refuses an empty one
    return std::make_unique<SegmentPattern>(from, to, true);
}

} // namespace ckptscope
