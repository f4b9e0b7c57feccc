#include "core/remap/pointing/generalise.h"

#include "core/remap/pointing/renumbering.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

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

/// Replaces each number of the whole that every part has too by one index.
void pairSharedNumbers(Segments& whole, std::vector<Segments>& parts)
{
    IndexNames names;
    for (std::string& segment : whole) {
        const auto hasIt = [&segment](const Segments& part) { return std::ranges::count(part, segment) > 0; };
        if (isNumber(segment) && std::ranges::all_of(parts, hasIt)) {
            const std::string name = names.next();
            for (Segments& part : parts) {
                *std::ranges::find(part, segment) = name;
            }
            segment = name;
        }
    }
}

/// Returns false if some part has no number left, or they do not rise.
bool countParts(std::vector<Segments>& parts)
{
    std::vector<Segments> kinds;
    std::map<Segments, int64_t> lastNumbers;
    for (Segments& part : parts) {
        const auto number = std::ranges::find_if(part, isNumber);
        if (number == part.end()) {
            return false;
        }
        const int64_t value = *parseNatural(std::exchange(*number, countingIndex));
        const auto [last, isNew] = lastNumbers.emplace(part, -1);
        if (std::exchange(last->second, value) > value) {
            return false;
        }
        if (isNew) {
            kinds.push_back(part);
        }
    }
    parts = std::move(kinds);
    return true;
}

/// The rules that make this change with more or less of what surrounds it, from the loosest on.
std::vector<MapRule> withContexts(const Segments& source, const Segments& target)
{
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

} // namespace

std::vector<GroupPattern> groupGeneralisations(std::string_view whole, const std::vector<std::string>& parts,
                                               bool count)
{
    Segments one = escapedSegments(whole);
    std::vector<Segments> several;
    std::ranges::transform(parts, std::back_inserter(several), escapedSegments);
    pairSharedNumbers(one, several);
    if (count && !countParts(several)) {
        return {};
    }
    size_t suffix = one.size();
    size_t prefix = one.size();
    for (const Segments& part : several) {
        suffix = std::min<size_t>(
            suffix, std::ranges::mismatch(one.rbegin(), one.rend(), part.rbegin(), part.rend()).in1 - one.rbegin());
    }
    for (const Segments& part : several) {
        prefix = std::min<size_t>({prefix, static_cast<size_t>(std::ranges::mismatch(one, part).in1 - one.begin()),
                                   part.size() - suffix, one.size() - suffix});
    }
    std::vector<GroupPattern> patterns;
    for (const size_t left : contextSizes(prefix, 2)) {
        for (const size_t right : contextSizes(suffix, 0)) {
            const auto cut = [&](const Segments& all) {
                return std::span(all).subspan(prefix - left, all.size() - prefix - suffix + left + right);
            };
            GroupPattern pattern{joined(cut(one)), {}};
            bool hasWords = std::ranges::any_of(cut(one), isWord);
            for (const Segments& part : several) {
                pattern.parts.push_back(joined(cut(part)));
                hasWords = hasWords && std::ranges::any_of(cut(part), isWord);
            }
            if (hasWords) {
                patterns.push_back(pattern);
            }
            if (left == prefix) {
                pattern.isAnchored = true;
                patterns.push_back(pattern);
            }
        }
    }
    return patterns;
}

std::string shortestPattern(std::string_view path, bool isKey, const std::vector<std::string_view>& keys)
{
    const auto countMatches = [&keys](const std::string& text) {
        const auto pattern = compilePattern(Syntax::Segments, text);
        return std::ranges::count_if(keys, [&pattern](std::string_view key) { return pattern->matches(key); });
    };
    std::string whole = allLayersPattern(path, isKey);
    const auto wanted = countMatches(whole);
    const Segments segments = [&whole] {
        const auto parts = split(std::string_view(whole).substr(1), '.');
        return Segments(parts.begin(), parts.end());
    }();
    for (size_t size = isKey ? 2 : 1; size <= segments.size(); ++size) {
        if (std::string end = joined(std::span(segments).last(size)); isWord(end) && countMatches(end) == wanted) {
            return end;
        }
    }
    return whole;
}

std::vector<MapRule> generalisations(std::string_view from, std::string_view to)
{
    Segments source = escapedSegments(from);
    Segments target = escapedSegments(to);
    pairNumbers(source, target);
    return withContexts(source, target);
}

std::vector<MapRule> renumberings(std::string_view from, std::string_view to)
{
    Segments source = escapedSegments(from);
    Segments target = escapedSegments(to);
    IndexNames names;
    for (const NumberPair& pair : numberPairsOf(from, to)) {
        const std::string name = names.next();
        const auto put = [](std::string& segment, const std::string& index) {
            segment.replace(segment.size() - trailingDigits(segment).size(), std::string::npos, index);
        };
        put(source[pair.sourceSegment], name);
        put(target[pair.targetSegment],
            pair.shift == 0 ? name : fmt::format("{}{:+}}}", name.substr(0, name.size() - 1), pair.shift));
    }
    return withContexts(source, target);
}

std::vector<NumberPair> numberPairsOf(std::string_view from, std::string_view to)
{
    const auto numbersIn = [](std::string_view path) {
        std::vector<std::pair<size_t, int64_t>> numbers;
        const auto segments = split(path, '.');
        for (size_t place = 0; place < segments.size(); ++place) {
            if (const auto number = parseNatural(trailingDigits(segments[place]))) {
                numbers.emplace_back(place, *number);
            }
        }
        return numbers;
    };
    const auto sources = numbersIn(from);
    const auto targets = numbersIn(to);
    std::vector<NumberPair> pairs;
    for (size_t i = 0; sources.size() == targets.size() && i < sources.size(); ++i) {
        pairs.push_back({sources[i].first, targets[i].first, targets[i].second - sources[i].second});
    }
    return pairs;
}

std::optional<MapRule> mapOfLayers(const std::vector<std::string>& paths, const std::vector<std::string>& targets,
                                   bool areKeys)
{
    using Numbers = std::map<size_t, std::set<int64_t>>;
    const auto varyingIn = [](const std::vector<std::string>& all) -> std::optional<Numbers> {
        const auto first = split(all[0], '.');
        Numbers numbers;
        for (const std::string& path : all) {
            const auto segments = split(path, '.');
            for (size_t i = 0; i < first.size(); ++i) {
                if (segments.size() != first.size() ||
                    (segments[i] != first[i] && (!parseNatural(segments[i]) || !parseNatural(first[i])))) {
                    return std::nullopt;
                }
                if (segments[i] != first[i]) {
                    numbers[i].insert({*parseNatural(first[i]), *parseNatural(segments[i])});
                }
            }
        }
        return numbers;
    };
    const auto from = varyingIn(paths);
    const auto to = varyingIn(targets);
    if (!from || !to || from->empty() || from->size() != to->size()) {
        return std::nullopt;
    }
    Segments pattern = escapedSegments(paths[0]);
    Segments replacement = escapedSegments(targets[0]);
    IndexNames names;
    auto target = to->begin();
    for (const auto& [place, numbers] : *from) {
        const std::string name = names.next();
        const int64_t shift = numbers.size() == target->second.size() ? *target->second.begin() - *numbers.begin() : 0;
        const std::string opening = name.substr(0, name.size() - 1);
        pattern[place] = opening + ":" + numberSetText({numbers.begin(), numbers.end()}).substr(1);
        replacement[target++->first] = shift == 0 ? name : fmt::format("{}{:+}}}", opening, shift);
    }
    return MapRule{"^" + joined(pattern) + (areKeys ? "$" : ""), joined(replacement)};
}

std::string joined(std::span<const std::string> segments)
{
    return fmt::format("{}", fmt::join(segments, "."));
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
