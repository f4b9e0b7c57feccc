#include "core/tensor/fold.h"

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

/// Folds on the `nth` numbered segment of each name.
std::vector<Fold> foldOn(size_t nth, std::vector<Fold> folds)
{
    struct Group {
        NumberedSegment segment;
        std::vector<int64_t> values;
    };
    std::vector<Fold> merged;
    std::vector<Group> groups;
    std::unordered_map<std::string, size_t> byRest;
    for (Fold& fold : folds) {
        const auto segments = numberedSegments(fold.name);
        if (nth >= segments.size()) {
            merged.push_back(std::move(fold));
            groups.emplace_back();
            continue;
        }
        const NumberedSegment segment = segments[nth];
        const std::string rest =
            std::string(fold.name).replace(segment.start, segment.length, 1, '\0') + '\0' + fold.tag;
        const auto [entry, isNew] = byRest.emplace(rest, merged.size());
        if (isNew) {
            merged.push_back(std::move(fold));
            groups.push_back({segment, {}});
        } else {
            std::ranges::copy(fold.members, std::back_inserter(merged[entry->second].members));
        }
        groups[entry->second].values.push_back(segment.value);
    }
    for (size_t i = 0; i < merged.size(); ++i) {
        if (auto& [segment, values] = groups[i]; !values.empty()) {
            merged[i].name.replace(segment.start, segment.length, numberSetText(std::move(values)));
        }
    }
    return merged;
}

} // namespace

std::vector<Fold> foldKeys(std::vector<Fold> keys)
{
    constexpr size_t mostLevels = 8;
    size_t levels = 0;
    for (const Fold& key : keys) {
        levels = std::max(levels, numberedSegments(key.name).size());
    }
    for (size_t nth = std::min(levels, mostLevels); nth-- > 0;) {
        keys = foldOn(nth, std::move(keys));
    }
    return keys;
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
    std::vector<Fold> folds;
    std::ranges::transform(keys, std::back_inserter(folds), [](const std::string& key) { return Fold{key, {}, {}}; });
    std::vector<std::string> names;
    std::ranges::transform(foldKeys(std::move(folds)), std::back_inserter(names), &Fold::name);
    return names;
}

} // namespace ckptscope
