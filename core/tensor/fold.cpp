#include "core/tensor/fold.h"

#include "core/tensor/fold_each.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope {
namespace {

struct NumberedSegment {
    size_t start = 0;
    size_t length = 0;
    int64_t value = 0;
};

std::vector<NumberedSegment> numberedSegments(std::string_view key)
{
    std::vector<NumberedSegment> found;
    for (const std::string_view segment : split(key, '.')) {
        const auto value = parseNatural(segment);
        if (value && (segment.size() == 1 || segment[0] != '0')) {
            found.push_back({static_cast<size_t>(segment.data() - key.data()), segment.size(), *value});
        }
    }
    return found;
}

/// Merges the folds that differ in one segment only.
class SegmentFolder {
public:
    /// On its `nth` numbered segment. With `orLast`, on its last if it has fewer.
    void add(Fold fold, size_t nth, bool orLast = false)
    {
        const auto segments = numberedSegments(fold.name);
        m_levels = std::max(m_levels, segments.size());
        if (segments.empty() || (nth >= segments.size() && !orLast)) {
            m_merged.push_back(std::move(fold));
            m_groups.emplace_back();
            return;
        }
        const NumberedSegment segment = segments[std::min(nth, segments.size() - 1)];
        m_rest.assign(fold.name).replace(segment.start, segment.length, 1, '\0').append(1, '\0').append(fold.tag);
        const auto [entry, isNew] = m_byRest.try_emplace(m_rest, m_merged.size());
        if (isNew) {
            m_merged.push_back(std::move(fold));
            m_groups.push_back({segment, {}});
        } else {
            std::ranges::copy(fold.members, std::back_inserter(m_merged[entry->second].members));
        }
        m_groups[entry->second].values.push_back(segment.value);
    }

    /// The most numbered segments that a name had.
    size_t levels() const { return m_levels; }

    std::vector<Fold> take()
    {
        for (size_t i = 0; i < m_merged.size(); ++i) {
            if (auto& [segment, values] = m_groups[i]; !values.empty()) {
                m_merged[i].name.replace(segment.start, segment.length, numberSetText(std::move(values)));
            }
        }
        return std::move(m_merged);
    }

private:
    struct Group {
        NumberedSegment segment;
        std::vector<int64_t> values;
    };

    std::vector<Fold> m_merged;
    std::vector<Group> m_groups;
    std::unordered_map<std::string, size_t> m_byRest;
    std::string m_rest;
    size_t m_levels = 0;
};

} // namespace

std::vector<Fold> foldEach(size_t count, const std::function<Fold(size_t)>& keyAt)
{
    constexpr size_t mostLevels = 8;
    SegmentFolder innermost;
    for (size_t index = 0; index < count; ++index) {
        innermost.add(keyAt(index), mostLevels - 1, true);
    }
    std::vector<Fold> folds = innermost.take();
    for (size_t nth = std::clamp<size_t>(innermost.levels(), 1, mostLevels) - 1; nth-- > 0;) {
        SegmentFolder outer;
        for (Fold& fold : folds) {
            outer.add(std::move(fold), nth);
        }
        folds = outer.take();
    }
    return folds;
}

std::vector<Fold> foldKeys(std::vector<Fold> keys)
{
    return foldEach(keys.size(), [&keys](size_t index) { return std::move(keys[index]); });
}

std::string numberSetText(std::vector<int64_t> numbers)
{
    std::ranges::sort(numbers);
    std::string text;
    for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] - numbers[last] <= 1) {
            ++last;
        }
        text += fmt::format("{}{}", first == 0 ? "" : ",", numbers[first]);
        if (numbers[last] != numbers[first]) {
            text += fmt::format("-{}", numbers[last]);
        }
    }
    return parseNatural(text) ? text : "{" + text + "}";
}

std::vector<std::string> foldedNames(const std::vector<std::string>& keys)
{
    return foldedNamesOf({keys.begin(), keys.end()});
}

std::vector<std::string> foldedNamesOf(const std::vector<std::string_view>& keys)
{
    std::vector<std::string> names;
    std::ranges::transform(
        foldEach(keys.size(), [&keys](size_t index) { return Fold{std::string(keys[index]), {}, {}}; }),
        std::back_inserter(names), &Fold::name);
    return names;
}

} // namespace ckptscope
