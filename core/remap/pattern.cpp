#include "core/remap/pattern.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remap/segment_pattern.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace ckptscope {
namespace {

class PrefixPattern : public Pattern {
public:
    PrefixPattern(std::string from, std::string to) : m_from(std::move(from)), m_to(std::move(to)) {}

    bool matches(std::string_view key) const override { return key.starts_with(m_from); }

    std::optional<std::string> rewrite(std::string_view key) const override
    {
        return matches(key) ? std::optional(m_to + std::string(key.substr(m_from.size()))) : std::nullopt;
    }

private:
    std::string m_from;
    std::string m_to;
};

class RegexPattern : public Pattern {
public:
    RegexPattern(const std::string& from, std::string to) : m_regex(from, RE2::Quiet), m_to(std::move(to))
    {
        std::string problem = m_regex.error();
        if (!m_regex.ok() || !m_regex.CheckRewriteString(m_to, &problem)) {
            throw Error(ErrorKind::BadRules, {},
                        fmt::format("the regular expression '{}' is not valid: {}", from, problem),
                        R"(The syntax is RE2's, and groups are written \1 in the replacement)");
        }
    }

    bool matches(std::string_view key) const override { return RE2::PartialMatch({key.data(), key.size()}, m_regex); }

    std::optional<std::string> rewrite(std::string_view key) const override
    {
        std::string result(key);
        return RE2::GlobalReplace(&result, m_regex, m_to) > 0 ? std::optional(std::move(result)) : std::nullopt;
    }

private:
    RE2 m_regex;
    std::string m_to;
};

} // namespace

std::unique_ptr<const Pattern> compilePattern(Syntax syntax, const std::string& from, const std::string& to)
{
    if (from.empty()) {
        throw Error(ErrorKind::BadRules, {}, "the pattern is empty",
                    "Write ** for every key, or ^ for the front of each");
    }
    switch (syntax) {
    case Syntax::Prefix: return std::make_unique<PrefixPattern>(from, to);
    case Syntax::Regex: return std::make_unique<RegexPattern>(from, to);
    case Syntax::Segments: break;
    }
    return compileSegmentPattern(from, to);
}

std::string escapePattern(std::string_view text)
{
    std::string escaped;
    for (size_t i = 0; i < text.size(); ++i) {
        if (contains(R"(\*{}()|^$)", text.substr(i, 1))) {
            escaped += '\\';
        }
        escaped += text[i];
    }
    return escaped;
}

} // namespace ckptscope
