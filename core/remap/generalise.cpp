#include "core/remap/generalise.h"

#include "core/io/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace ckptscope {
namespace {

using Segments = std::vector<std::string>;

Segments escapedSegments(std::string_view path)
{
    Segments segments;
    if (!path.empty()) {
        std::ranges::transform(split(path, '.'), std::back_inserter(segments), escapePattern);
    }
    return segments;
}

std::string joined(std::span<const std::string> segments)
{
    return fmt::format("{}", fmt::join(segments, "."));
}

bool isNumber(const std::string& segment)
{
    return parseNatural(segment).has_value();
}

bool isWord(const std::string& segment)
{
    return !isNumber(segment) && !segment.starts_with('{');
}

/// Hands out {i}, {j}, {k} and so on.
class IndexNames {
public:
    std::string next()
    {
        constexpr size_t letters = 'z' - 'i' + 1;
        const size_t number = m_count++;
        return "{" + std::string(number / letters + 1, static_cast<char>('i' + number % letters)) + "}";
    }

private:
    size_t m_count = 0;
};

std::string_view trailingDigits(std::string_view segment)
{
    return segment.substr(segment.find_last_not_of("0123456789") + 1);
}

/// Replaces each number that both sides share by one index. A number at the end of a name ("layer3") pairs only
/// with a whole segment: fc1 becoming w1 says nothing about fc2.
void pairNumbers(Segments& from, Segments& to)
{
    IndexNames names;
    for (const bool wholeOnly : {true, false}) {
        for (std::string& source : from) {
            const std::string digits(trailingDigits(source));
            const auto partner = std::ranges::find_if(to, [&](const std::string& target) {
                const int wholes = (isNumber(source) ? 1 : 0) + (isNumber(target) ? 1 : 0);
                return !digits.empty() && trailingDigits(target) == digits && wholes == (wholeOnly ? 2 : 1);
            });
            if (partner != to.end()) {
                const std::string name = names.next();
                source.replace(source.size() - digits.size(), digits.size(), name);
                partner->replace(partner->size() - digits.size(), digits.size(), name);
            }
        }
    }
}

/// None, a little or all of `available` segments of context: trying every amount would only cost time.
std::set<size_t> contextSizes(size_t available, size_t little)
{
    std::set<size_t> sizes{available};
    for (size_t size = 0; size <= std::min(available, little); ++size) {
        sizes.insert(size);
    }
    return sizes;
}

} // namespace

std::vector<MapRule> generalisations(std::string_view from, std::string_view to)
{
    Segments source = escapedSegments(from);
    Segments target = escapedSegments(to);
    pairNumbers(source, target);

    const size_t shortest = std::min(source.size(), target.size());
    size_t suffix = 0;
    while (suffix < shortest && source[source.size() - 1 - suffix] == target[target.size() - 1 - suffix]) {
        ++suffix;
    }
    size_t prefix = 0;
    while (prefix + suffix < shortest && source[prefix] == target[prefix]) {
        ++prefix;
    }

    std::vector<MapRule> rules;
    for (const size_t left : contextSizes(prefix, 2)) {
        for (const size_t right : contextSizes(suffix, 1)) {
            const auto part = [&](const Segments& all) {
                return std::span(all).subspan(prefix - left, all.size() - prefix - suffix + left + right);
            };
            // Numbers alone occur all over a model.
            if (std::ranges::any_of(part(source), isWord)) {
                rules.push_back({joined(part(source)), joined(part(target))});
            }
            if (left == prefix) {
                rules.push_back({"^" + joined(part(source)), joined(part(target))});
            }
        }
    }
    return rules;
}

std::string exactPattern(std::string_view path, bool isKey)
{
    return "^" + escapePattern(path) + (isKey ? "$" : "");
}

std::string allLayersPattern(std::string_view path, bool isKey)
{
    Segments segments = escapedSegments(path);
    IndexNames names;
    for (std::string& segment : segments) {
        segment = isNumber(segment) ? names.next() : segment;
    }
    return "^" + joined(segments) + (isKey ? "$" : "");
}

} // namespace ckptscope
