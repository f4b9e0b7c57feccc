#include "core/suggest/fixes/edits.h"

#include "core/remap/pointing/generalise.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// "conv" and 2.
struct Segment {
    std::string_view word;
    std::optional<int64_t> number;

    bool operator==(const Segment&) const = default;
    std::string text() const { return escapePattern(word) + (number ? std::to_string(*number) : ""); }
    bool isLike(const Segment& other) const
    {
        return word == other.word && number.has_value() == other.number.has_value();
    }
};
using Path = std::vector<Segment>;

Path pathOf(std::string_view key)
{
    Path path;
    for (const std::string_view segment : split(key, '.')) {
        const std::string_view digits = trailingDigits(segment);
        const auto number =
            digits.size() > 1 && (digits[0] == '0' || digits.size() > 6) ? std::nullopt : parseNatural(digits);
        path.push_back({segment.substr(0, segment.size() - (number ? digits.size() : 0)), number});
    }
    return path;
}

/// Calls the indices i, j and k, in the order in which they come.
MapRule withPlainIndices(MapRule rule)
{
    std::string seen;
    for (std::string* text : {&rule.from, &rule.to}) {
        bool isInBraces = false;
        for (size_t i = 0; i < text->size(); ++i) {
            char& letter = (*text)[i];
            i += letter == '\\' ? 1 : 0;
            isInBraces = letter == '{' || (isInBraces && letter != '}');
            if (isInBraces && letter >= 'A' && letter <= 'Z') {
                seen += seen.find(letter) == std::string::npos ? std::string(1, letter) : "";
                letter = static_cast<char>('i' + seen.find(letter));
            }
        }
    }
    return rule;
}

std::string sumText(char name, int64_t factor, int64_t offset)
{
    const std::string product =
        std::abs(factor) == 1 ? std::string(1, name) : fmt::format("{}*{}", std::abs(factor), name);
    return factor < 0    ? fmt::format("{{{}-{}}}", offset, product)
           : offset == 0 ? "{" + product + "}"
                         : fmt::format("{{{}{:+}}}", product, offset);
}

struct Example {
    Path name;
    Path goal;
};

/// Replaces the name's segments from `start` up to `nameEnd` by the goal's up to `goalEnd`.
class Edit {
public:
    Edit(const Example& example, size_t start, size_t nameEnd, size_t goalEnd, const std::vector<Example>& all)
        : m_example(example), m_start(start), m_nameEnd(nameEnd), m_goalEnd(goalEnd)
    {
        const auto startsAlike = [](const Path& path, const Path& model, size_t end) {
            return path.size() >= end && std::equal(model.begin(), model.begin() + static_cast<ptrdiff_t>(end),
                                                    path.begin(), std::mem_fn(&Segment::isLike));
        };
        for (const Example& other : all) {
            if (other.name != other.goal && startsAlike(other.name, example.name, nameEnd) &&
                startsAlike(other.goal, example.goal, goalEnd)) {
                m_peers.push_back(&other);
            }
        }
    }

    /// One ladder for each choice of which numbers vary.
    std::vector<std::vector<MapRule>> ladders() const
    {
        std::vector<size_t> numbered;
        for (size_t place = m_start; place < m_nameEnd && numbered.size() < 3; ++place) {
            if (m_example.name[place].number) {
                numbered.push_back(place);
            }
        }
        std::vector<std::vector<MapRule>> result;
        for (unsigned choice = 1U << numbered.size(); choice-- > 0;) {
            std::set<size_t> varying;
            for (size_t i = 0; i < numbered.size(); ++i) {
                if ((choice >> i & 1U) != 0) {
                    varying.insert(numbered[i]);
                }
            }
            if (const auto fitted = fit(varying)) {
                result.push_back(ladderOf(*fitted));
            }
        }
        return result;
    }

private:
    struct Fitted {
        std::vector<std::string> from;
        /// The same, with only the numbers that were seen.
        std::vector<std::string> narrowFrom;
        std::vector<std::string> to;
    };

    /// Each varying number must give one of the goal's by a sum, in all the peers.
    std::optional<Fitted> fit(const std::set<size_t>& varying) const
    {
        std::vector<const Example*> peers;
        std::ranges::copy_if(m_peers, std::back_inserter(peers), [&](const Example* peer) {
            bool agrees = true;
            for (size_t place = m_start; place < m_nameEnd; ++place) {
                agrees = agrees && (varying.contains(place) || peer->name[place] == m_example.name[place]);
            }
            return agrees;
        });
        Fitted fitted;
        std::set<size_t> unused = varying;
        for (size_t place = m_start; place < m_goalEnd; ++place) {
            fitted.to.push_back(m_example.goal[place].text());
            for (const size_t source : m_example.goal[place].number ? unused : std::set<size_t>()) {
                if (const auto sum = sumFor(peers, source, place)) {
                    fitted.to.back() = escapePattern(m_example.goal[place].word) + *sum;
                    unused.erase(source);
                    break;
                }
            }
        }
        for (size_t place = m_start; place < m_nameEnd; ++place) {
            const Segment& segment = m_example.name[place];
            std::vector<int64_t> seen;
            for (const Example* peer : varying.contains(place) ? peers : std::vector<const Example*>()) {
                seen.push_back(*peer->name[place].number);
            }
            const std::string numbers = numberSetText(seen);
            fitted.from.push_back(seen.empty() ? segment.text()
                                               : fmt::format("{}{{{}}}", escapePattern(segment.word), nameAt(place)));
            fitted.narrowFrom.push_back(
                seen.empty() ? segment.text()
                             : fmt::format("{}{{{}:{}", escapePattern(segment.word), nameAt(place), numbers.substr(1)));
        }
        return unused.empty() ? std::optional(fitted) : std::nullopt;
    }

    std::optional<std::string> sumFor(const std::vector<const Example*>& peers, size_t source, size_t target) const
    {
        const int64_t x = *m_example.name[source].number;
        const int64_t y = *m_example.goal[target].number;
        const auto other =
            std::ranges::find_if(peers, [&](const Example* peer) { return peer->name[source].number != x; });
        const int64_t factor =
            other == peers.end() ? 0 : (*(*other)->goal[target].number - y) / (*(*other)->name[source].number - x);
        const auto holds = [&](const Example* peer) {
            return peer->goal[target].number == y + factor * (*peer->name[source].number - x);
        };
        return factor != 0 && std::ranges::all_of(peers, holds)
                   ? std::optional(sumText(nameAt(source), factor, y - factor * x))
                   : std::nullopt;
    }

    /// Until withPlainIndices, each segment's index has a letter of its own.
    static char nameAt(size_t place) { return static_cast<char>('A' + place % 26); }

    std::vector<MapRule> ladderOf(const Fitted& fitted) const
    {
        std::vector<MapRule> ladder;
        const size_t after = m_example.name.size() - m_nameEnd;
        const auto add = [&](size_t left, size_t right, bool isAnchored, bool isLiteral,
                             const std::vector<std::string>& middle) {
            std::vector<std::string> from;
            for (size_t place = m_start - left; place < m_start; ++place) {
                const Segment& segment = m_example.name[place];
                from.push_back(segment.number && segment.word.empty() && !isLiteral
                                   ? fmt::format("{{{}}}", nameAt(place))
                                   : segment.text());
            }
            std::vector<std::string> to = from;
            from.insert(from.end(), middle.begin(), middle.end());
            to.insert(to.end(), fitted.to.begin(), fitted.to.end());
            for (size_t place = m_nameEnd; place < m_nameEnd + right; ++place) {
                to.push_back(from.emplace_back(m_example.name[place].text()));
            }
            // Numbers alone occur all over a model.
            const bool hasWord = std::ranges::any_of(
                from, [](const std::string& each) { return !parseNatural(each) && !each.starts_with('{'); });
            const MapRule rule = withPlainIndices(
                {(isAnchored ? "^" : "") + joined(from) +
                     (right == after && (right > 0 || fitted.to.size() > middle.size()) && !from.empty() ? "$" : ""),
                 joined(to)});
            if ((hasWord || isAnchored) && std::ranges::count(ladder, rule) == 0) {
                ladder.push_back(rule);
            }
        };
        // A lone "weight" or "w" says too little to a reader.
        const bool isLeaf = after == 0 && m_nameEnd - m_start == 1 && m_start > 0 &&
                            !m_example.name[m_start - 1].word.empty() && m_example.name[m_start].word == "weight";
        for (const size_t right : std::set<size_t>{0, std::min<size_t>(1, after), std::min<size_t>(2, after)}) {
            for (size_t left = isLeaf ? 1 : 0; left < std::min<size_t>(m_start, 3); ++left) {
                add(left, right, false, false, fitted.from);
            }
            add(m_start, right, true, false, fitted.from);
            add(m_start, right, true, false, fitted.narrowFrom);
        }
        // A number nearby may be a part's place in a Sequential, and not a layer's.
        for (size_t left = 2; left < std::min<size_t>(m_start, 4); ++left) {
            if (!m_example.name[m_start - left].word.empty()) {
                add(left, 0, false, true, fitted.from);
            }
        }
        add(m_start, 0, true, true, fitted.narrowFrom);
        add(m_start, after, true, true, fitted.narrowFrom);
        return ladder;
    }

    const Example& m_example;
    size_t m_start;
    size_t m_nameEnd;
    size_t m_goalEnd;
    /// The keys that are like the example up to the ends of the edit.
    std::vector<const Example*> m_peers;
};

/// For each scope of the example, the ends of that scope and of the narrowest one that all its keys go to. Any other
/// cut would rest on words or numbers that agree by chance.
std::set<std::pair<size_t, size_t>> endsFor(const Example& example, size_t start, const std::vector<Example>& all)
{
    const auto& [name, goal] = example;
    const auto shared = [](const Path& first, const Path& second) {
        return static_cast<size_t>(std::ranges::mismatch(first, second).in1 - first.begin());
    };
    std::vector<size_t> goalEnds(name.size() + 1, goal.size());
    for (const Example& other : all) {
        size_t& end = goalEnds[shared(name, other.name)];
        end = std::min(end, shared(goal, other.goal));
    }
    std::vector<size_t> reaches = goalEnds;
    for (size_t size = name.size(); size-- > 0;) {
        reaches[size] = std::min(reaches[size], reaches[size + 1]);
    }
    std::set<std::pair<size_t, size_t>> ends;
    for (size_t size = start; size <= name.size(); ++size) {
        size_t nameEnd = size;
        size_t goalEnd = reaches[size];
        if (goalEnd < start || (size < name.size() && goalEnds[size] == goal.size())) {
            continue;
        }
        // What both end in needs no saying, unless it is a number that agrees in this scope alone.
        const auto endsAlike = [&] {
            return nameEnd > start && goalEnd > start && name[nameEnd - 1] == goal[goalEnd - 1] &&
                   (!name[nameEnd - 1].number || reaches[nameEnd - 1] < goalEnd ||
                    goalEnds[nameEnd - 1] == goal.size());
        };
        for (; endsAlike(); --nameEnd, --goalEnd) {
            if (name[nameEnd - 1].number) { // which may differ in other layers
                ends.emplace(nameEnd, goalEnd);
            }
        }
        // Merely removing a scope helps only where the two then run together again.
        if (goalEnd > start || (nameEnd < name.size() && start < goal.size() && name[nameEnd] == goal[start]) ||
            size == name.size()) {
            ends.emplace(nameEnd, goalEnd);
        }
    }
    ends.erase({start, start});
    return ends;
}

} // namespace

std::vector<std::vector<MapRule>> editsFor(const std::vector<Renaming>& keys, size_t example)
{
    const Example own{pathOf(keys[example].name), pathOf(keys[example].goal)};
    const size_t start = std::ranges::mismatch(own.name, own.goal).in1 - own.name.begin();
    // Only keys below the same first word can be like it, if that word stays.
    const std::string_view scope = start == 0 ? "" : own.name[0].word;
    std::vector<Example> all;
    for (const Renaming& key : keys) {
        if (key.need != Renaming::Need::Stay && key.name.starts_with(scope)) {
            all.push_back({pathOf(key.name), pathOf(key.goal)});
        }
    }
    std::vector<std::vector<MapRule>> ladders;
    for (const auto& [nameEnd, goalEnd] : endsFor(own, start, all)) {
        std::ranges::move(Edit(own, start, nameEnd, goalEnd, all).ladders(), std::back_inserter(ladders));
    }
    return ladders;
}

} // namespace ckptscope::suggest
