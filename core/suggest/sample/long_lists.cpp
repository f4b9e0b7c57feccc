#include "core/suggest/sample/long_lists.h"

#include "core/io/arena_map.h"
#include "core/io/limits.h"
#include "core/model/architecture.h"
#include "core/text/strings.h"

#include <algorithm>
#include <utility>

namespace ckptscope::suggest {
namespace {

constexpr size_t shortestLongList = 16;
constexpr size_t noWeight = SIZE_MAX;

struct NumberedList {
    size_t length = 0;
    bool holdsLongLists = false;
    /// The keys for which it is the innermost long list.
    size_t keys = 0;
    /// By what follows the member's number.
    std::unordered_map<std::string_view, uint32_t> families{};
};

struct Membership {
    NumberedList* list = nullptr;
    size_t member = 0;
    std::string_view rest{};
};

/// Calls `visit(before, number, after)` for each segment that is a number, from the outermost on.
template <typename Visit>
void forEachListNumber(std::string_view key, Visit visit)
{
    for (size_t start = 0, end = 0; start < key.size(); start = end + 1) {
        end = std::min(key.find('.', start), key.size());
        if ((key[start] >= '1' && key[start] <= '9') || (key[start] == '0' && end == start + 1)) {
            if (const auto number = parseNatural(key.substr(start, end - start)); number && *number < limits::keys) {
                visit(key.substr(0, start), static_cast<size_t>(*number), key.substr(end));
            }
        }
    }
}

/// For each weight, its place in the innermost long list. `lists` gets every list, by what comes before its numbers.
std::vector<Membership> membershipsOf(const std::vector<NamedTensor>& weights,
                                      ArenaMap<std::string_view, NumberedList>& lists)
{
    for (const NamedTensor& weight : weights) {
        forEachListNumber(weight.key, [&](std::string_view before, size_t number, std::string_view /*after*/) {
            size_t& length = lists[before].length;
            length = std::max(length, number + 1);
        });
    }
    std::vector<Membership> memberships(weights.size());
    for (size_t weight = 0; weight < weights.size(); ++weight) {
        Membership& own = memberships[weight];
        forEachListNumber(weights[weight].key, [&](std::string_view before, size_t number, std::string_view after) {
            if (NumberedList& list = lists[before]; list.length >= shortestLongList) {
                if (own.list) {
                    own.list->holdsLongLists = true;
                }
                own = {&list, number, after};
            }
        });
        if (own.list) {
            ++own.list->keys;
        }
    }
    return memberships;
}

} // namespace

std::optional<LongLists> LongLists::of(const Checkpoint& side)
{
    const std::vector<NamedTensor>& weights = side.weights();
    ArenaMap<std::string_view, NumberedList> lists(0);
    const std::vector<Membership> memberships = membershipsOf(weights, lists);

    LongLists found;
    std::map<size_t, size_t> keysByLength;
    for (const auto& [name, list] : lists) {
        found.m_allLengths.insert(list.length);
        keysByLength[list.length] += list.holdsLongLists ? 0 : list.keys;
        if (keysByLength[list.length] * 2 > weights.size()) {
            found.m_length = list.length;
        }
    }
    found.m_places.resize(weights.size());
    const size_t listed = keysByLength[found.m_length];
    for (size_t weight = 0; weight < weights.size(); ++weight) {
        const auto& [list, member, rest] = memberships[weight];
        if (!list || list->holdsLongLists || list->length != found.m_length) {
            continue;
        }
        uint32_t& family = list->families[rest];
        if (family == 0) {
            if (found.m_families.size() + found.m_length > listed) { // some member lacks a key
                return std::nullopt;
            }
            found.m_families.resize(found.m_families.size() + found.m_length, noWeight);
            family = found.m_families.size() / found.m_length;
        }
        found.m_places[weight] = {family, static_cast<uint32_t>(member)};
        if (std::exchange(found.m_families[(family - 1) * found.m_length + member], weight) != noWeight) {
            return std::nullopt;
        }
    }
    return listed > 0 && found.hasAlikeMembers(side) ? std::optional(std::move(found)) : std::nullopt;
}

bool LongLists::hasAlikeMembers(const Checkpoint& side) const
{
    const Architecture architecture(side);
    const auto headsAt = [&architecture](std::string_view key) {
        const HeadCounts counts = architecture.headsAt(key).value_or(HeadCounts());
        return std::tuple(counts.heads, counts.keyValueHeads, counts.headSize, counts.isPartlyRotary);
    };
    for (size_t start = 0; start < m_families.size(); start += m_length) {
        const auto& [firstKey, first] = side.weights()[m_families[start]];
        const auto heads = headsAt(firstKey);
        for (const size_t weight : std::span(m_families).subspan(start, m_length)) {
            const auto& [key, tensor] = side.weights()[weight];
            if (!tensor->hasShape() || tensor->shape() != first->shape() || tensor->dtype() != first->dtype() ||
                tensor->presence() != first->presence() || tensor->reason() != first->reason() ||
                headsAt(key) != heads) {
                return false;
            }
        }
    }
    return true;
}

std::optional<size_t> LongLists::memberOf(size_t weight) const
{
    return m_places[weight].family == 0 ? std::nullopt : std::optional<size_t>(m_places[weight].member);
}

size_t LongLists::inMember(size_t weight, size_t member) const
{
    const size_t family = m_places[weight].family;
    return family == 0 ? weight : m_families[(family - 1) * m_length + member];
}

} // namespace ckptscope::suggest
