// Keys that keep their number, in a list whose other members show that the numbers have shifted.

#include "core/suggest/questions/matched_keys.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace ckptscope::suggest {
namespace {

/// A number that ends a segment of a key.
struct Numbered {
    /// The text before it, which names the list.
    std::string_view list;
    int64_t number = 0;
    std::string_view rest;
};

std::vector<Numbered> numbersIn(std::string_view key)
{
    std::vector<Numbered> numbers;
    for (size_t end = 1; end <= key.size(); ++end) {
        if (key[end - 1] >= '0' && key[end - 1] <= '9' && (end == key.size() || key[end] == '.')) {
            const std::string_view digits = trailingDigits(key.substr(0, end));
            numbers.push_back({key.substr(0, end - digits.size()), parseNatural(digits).value_or(0), key.substr(end)});
        }
    }
    return numbers;
}

/// Members are compared by the elements of their largest tensor, which renames and added adapters leave alone.
using MemberSizes = std::map<int64_t, int64_t>;

/// A model that is known by names alone gives 0.
bool mayBeAlike(int64_t first, int64_t second)
{
    return first == second || first == 0 || second == 0;
}

/// The numbers of the members that get a partner with another number, if that pairs more than equal numbers do.
std::set<int64_t> displacedIn(const MemberSizes& saved, const MemberSizes& wanted)
{
    constexpr size_t longest = 2000;
    if (saved == wanted || std::max(saved.size(), wanted.size()) > longest) {
        return {};
    }
    const std::vector<std::pair<int64_t, int64_t>> from(saved.begin(), saved.end());
    const std::vector<std::pair<int64_t, int64_t>> to(wanted.begin(), wanted.end());
    // The longest common subsequence, and of several the one that keeps the most numbers.
    const auto worth = [&](size_t a, size_t b) -> size_t {
        return mayBeAlike(from[a].second, to[b].second) ? longest + (from[a].first == to[b].first ? 1 : 0) : 0;
    };
    std::vector<std::vector<size_t>> best(from.size() + 1, std::vector<size_t>(to.size() + 1));
    for (size_t a = from.size(); a-- > 0;) {
        for (size_t b = to.size(); b-- > 0;) {
            best[a][b] = std::max({best[a + 1][b], best[a][b + 1], best[a + 1][b + 1] + worth(a, b)});
        }
    }
    std::set<int64_t> displaced;
    for (size_t a = 0, b = 0; a < from.size() && b < to.size();) {
        if (worth(a, b) > 0 && best[a][b] == best[a + 1][b + 1] + worth(a, b)) {
            if (from[a].first != to[b].first) {
                displaced.insert({from[a].first, to[b].first});
            }
            ++a;
            ++b;
        } else {
            ++(best[a][b] == best[a + 1][b] ? a : b);
        }
    }
    return displaced;
}

/// The keys of the checkpoint or of the model.
class ListedKeys {
public:
    struct Key {
        std::string_view name;
        int64_t size = 0;
        /// The key of the other side that it matches; empty if none.
        std::string_view partner{};
    };

    explicit ListedKeys(std::vector<Key> keys) : m_keys(std::move(keys))
    {
        for (const Key& key : m_keys) {
            for (const Numbered& each : numbersIn(key.name)) {
                int64_t& size = m_lists[each.list][each.number];
                size = std::max(size, key.size);
                m_totals[each.list][each.number] += key.size;
            }
        }
    }

    const MemberSizes& membersOf(std::string_view list) const { return m_lists.at(list); }
    /// The elements of each member in all, in the order of their numbers.
    auto totalsOf(std::string_view list) const { return m_totals.at(list) | std::views::values; }

    /// The sizes of the named modules and scopes beside a list that could stand for members of the other side's.
    std::set<int64_t> standInsFor(std::string_view otherList, std::string_view list)
    {
        if (!m_isSorted) {
            std::ranges::sort(m_keys, {}, &Key::name);
            m_isSorted = true;
        }
        const std::string_view scope = scopeWithDot(list.substr(0, list.size() - (list.ends_with('.') ? 1 : 0)));
        std::map<std::string_view, int64_t> sizes;
        std::unordered_set<std::string_view> spokenFor;
        for (auto key = std::ranges::lower_bound(m_keys, scope, {}, &Key::name);
             key != m_keys.end() && key->name.starts_with(scope); ++key) {
            const size_t start = key->name.starts_with(list) ? list.size() : scope.size();
            const std::string_view name = key->name.substr(0, key->name.find('.', start));
            if (name.size() == list.size() + trailingDigits(name).size() && name.starts_with(list)) {
                continue;
            }
            sizes[name] = std::max(sizes[name], key->size);
            if (!key->partner.empty() && !key->partner.starts_with(otherList)) {
                spokenFor.insert(name);
            }
        }
        std::set<int64_t> free;
        for (const auto& [name, size] : sizes) {
            if (!spokenFor.contains(name)) {
                free.insert(size);
            }
        }
        return free;
    }

private:
    std::vector<Key> m_keys;
    bool m_isSorted = false;
    std::unordered_map<std::string_view, MemberSizes> m_lists;
    std::unordered_map<std::string_view, MemberSizes> m_totals;
};

std::pair<ListedKeys, ListedKeys> listedSides(const MatchedKeys& keys)
{
    const Plan& plan = keys.plan();
    std::vector<ListedKeys::Key> saved;
    std::vector<ListedKeys::Key> wanted;
    for (const auto& [key, tensor] : plan.checkpoint->weights()) {
        saved.push_back({key, tensor->count()});
    }
    for (const Target& target : plan.targets) {
        const bool hasPartner = target.status == Status::Matched && !target.sources.empty();
        // What was cut or joined on its way counts as it was saved.
        const int64_t size = hasPartner                    ? saved[target.sources[0]].size
                             : target.expected->hasShape() ? target.expected->count()
                                                           : 0;
        wanted.push_back({target.key, size, hasPartner ? keys.savedKey(target) : std::string_view()});
        for (const size_t source : hasPartner ? std::span(target.sources) : std::span<const size_t>()) {
            saved[source].partner = target.key;
        }
    }
    return {ListedKeys(std::move(saved)), ListedKeys(std::move(wanted))};
}

using ListPair = std::pair<std::string_view, std::string_view>;

/// A longer list may be so because the other side gives names to some members, and counts only the rest.
std::set<int64_t> doubtfulIn(const ListPair& lists, ListedKeys& saved, ListedKeys& wanted)
{
    const MemberSizes& from = saved.membersOf(lists.first);
    const MemberSizes& to = wanted.membersOf(lists.second);
    std::set<int64_t> doubtful = displacedIn(from, to);
    // One side may count from the other end, as latent diffusion's decoder does.
    if (const auto totals = saved.totalsOf(lists.first);
        !std::ranges::equal(totals, wanted.totalsOf(lists.second)) &&
        std::ranges::equal(totals | std::views::reverse, wanted.totalsOf(lists.second))) {
        std::ranges::copy(from | std::views::keys, std::inserter(doubtful, doubtful.end()));
    }
    if (from.size() != to.size()) {
        const std::set<int64_t> standIns = from.size() > to.size() ? wanted.standInsFor(lists.first, lists.second)
                                                                   : saved.standInsFor(lists.second, lists.first);
        const MemberSizes& longer = from.size() > to.size() ? from : to;
        if (standIns.contains(longer.begin()->second)) {
            std::ranges::transform(longer, std::inserter(doubtful, doubtful.end()),
                                   [](const auto& member) { return member.first; });
        }
    }
    return doubtful;
}

} // namespace

void askAboutNumbering(MatchedKeys& keys)
{
    const Plan& plan = keys.plan();
    auto [saved, wanted] = listedSides(keys);
    std::map<ListPair, std::set<int64_t>> doubtful;
    std::vector<size_t> targets;
    std::string_view example;
    for (const size_t index : keys.all()) {
        const Target& target = plan.targets[index];
        const std::vector<Numbered> from = numbersIn(keys.savedKey(target));
        const std::vector<Numbered> to = numbersIn(target.key);
        const bool standAlike = std::ranges::equal(from, to, [](const Numbered& first, const Numbered& second) {
            return first.number == second.number && first.list.ends_with('.') == second.list.ends_with('.');
        });
        for (size_t back = 1; back <= std::min(from.size(), to.size()); ++back) {
            const Numbered& source = from[from.size() - back];
            const Numbered& own = to[to.size() - back];
            if (source.number != own.number || (source.rest != own.rest && !standAlike)) {
                continue;
            }
            const auto [known, isNew] = doubtful.try_emplace({source.list, own.list});
            if (isNew) {
                known->second = doubtfulIn(known->first, saved, wanted);
            }
            if (known->second.contains(own.number)) {
                example = targets.empty() ? own.list : example;
                targets.push_back(index);
                break;
            }
        }
    }
    if (!targets.empty()) {
        keys.ask(Cause::ShiftedNumbers,
                 fmt::format("These match by number, but the two sides count '{}N' differently, so the same number may "
                             "mean different layers; if so, map them by hand",
                             example),
                 std::move(targets), {leaving()});
    }
}

} // namespace ckptscope::suggest
