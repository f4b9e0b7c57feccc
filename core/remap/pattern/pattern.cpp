#include "core/remap/pattern/pattern.h"

#include "core/io/error.h"
#include "core/remap/pattern/segment_pattern.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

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

std::string alternativesText(const std::vector<std::string>& parts)
{
    if (parts.size() < 2) {
        return parts.empty() ? "" : parts[0];
    }
    const auto isBoundary = [](char letter) { return letter == '.' || letter == '_'; };
    const std::string& first = parts[0];
    size_t front = 0;
    size_t back = 0;
    for (size_t size = 1; size < first.size(); ++size) {
        if (isBoundary(first[size - 1]) && std::ranges::all_of(parts, [&](const std::string& part) {
                return part.starts_with(first.substr(0, size));
            })) {
            front = size;
        }
    }
    for (size_t size = 1; front + size < first.size(); ++size) {
        const std::string end = first.substr(first.size() - size);
        if (isBoundary(end[0]) && std::ranges::all_of(parts, [&](const std::string& part) {
                return part.size() >= front + size && part.ends_with(end);
            })) {
            back = size;
        }
    }
    std::vector<std::string> middles;
    for (const std::string& part : parts) {
        middles.push_back(part.substr(front, part.size() - front - back));
    }
    return fmt::format("{}({}){}", first.substr(0, front), fmt::join(middles, "|"), first.substr(first.size() - back));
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
