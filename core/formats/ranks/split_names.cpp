#include "core/formats/ranks/split_names.h"

#include "core/io/error.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <optional>

namespace ckptscope {
namespace {

using Counts = NumberedSet::Counts;

/// By the words in front of a number.
std::optional<Counts> whatIsCounted(std::string_view front, bool isFolder)
{
    static const RE2 ranks(R"((^|[^a-z])(consolidated|model[_-]?part|([tmpe]p|parallel)[_-]?rank)[._-]?$)");
    static const RE2 parallel(R"((^|[^a-z])([tmp]p|(tensor|model)[_-]?parallel)[._-]?$)");
    static const RE2 rank(R"((^|[^a-z])rank[._-]?$)");
    static const RE2 parts(R"((^|[^a-z])(shard|part|partition|slice)[._-]?$)");
    static const RE2 anything(
        R"((^|[^a-z])(model|weights|params|ckpt|checkpoint|gpu|chunk|piece|split|rank|r)[._-]?$)");
    const std::string words = lowerCase(front);
    if (RE2::PartialMatch(words, ranks)) {
        return Counts::Ranks;
    }
    // Files that say "rank" are merged where they can be, and folders are often parts of the data.
    if (RE2::PartialMatch(words, parallel) || RE2::PartialMatch(words, isFolder ? rank : parts)) {
        return Counts::Parts;
    }
    return (isFolder ? words.empty() : RE2::PartialMatch(words, anything)) ? std::optional(Counts::Anything)
                                                                           : std::nullopt;
}

std::vector<std::string> namesIfListable(const Folder& folder)
{
    try {
        return folder.list();
    } catch (const Error&) {
        return {}; // a file can be readable in a folder that cannot be listed
    }
}

/// `name` is an entry of `folder`: the file, or the folder that holds `inner`.
void addSets(const FolderPtr& folder, const std::string& name, const std::string& inner, std::vector<NumberedSet>& sets)
{
    constexpr std::string_view digits = "0123456789";
    for (size_t start = name.find_first_of(digits), end = 0; start != std::string::npos;
         start = name.find_first_of(digits, end)) {
        end = std::min(name.find_first_not_of(digits, start), name.size());
        const std::string front = name.substr(0, start);
        const std::string back = name.substr(end);
        const auto numberIn = [&](std::string_view other) {
            const bool fits =
                other.size() > front.size() + back.size() && other.starts_with(front) && other.ends_with(back);
            return fits ? parseNatural(other.substr(start, other.size() - start - back.size())) : std::nullopt;
        };
        const auto counts = whatIsCounted(front, !inner.empty());
        const auto own = numberIn(name);
        if (!counts || !own) {
            continue;
        }
        NumberedSet& set = sets.emplace_back(NumberedSet{*counts, *own});
        set.mayCountFromOne = contains(lowerCase(front), "rank") || back.starts_with("_of_");
        for (const std::string& other : namesIfListable(*folder)) {
            const auto number = numberIn(other);
            if (number && number != own &&
                folder->hasFile(inner.empty() ? other : fmt::format("{}/{}", other, inner))) {
                set.others[*number] = inner.empty() ? Location{folder, other} : Location{folder->child(other), inner};
            }
        }
    }
}

} // namespace

std::vector<NumberedSet> numberedSetsOf(const Location& location)
{
    std::vector<NumberedSet> sets;
    addSets(location.folder, location.file, {}, sets);
    if (const FolderPtr parent = location.folder->parent()) {
        addSets(parent, location.folder->name(), location.file, sets);
    }
    return sets;
}

bool statesSeveralRanks(const std::string& file)
{
    static const RE2 pattern(R"(model\d+-mp(\d{1,5})\.\w+)");
    int64_t ranks = 0;
    return RE2::FullMatch(file, pattern, &ranks) && ranks > 1;
}

} // namespace ckptscope
