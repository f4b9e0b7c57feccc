#include "core/remap/pointing/placing.h"

#include "core/remap/lean_plan.h"
#include "core/remap/pointing/renumbering.h"
#include "core/tensor/key_path.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>

namespace ckptscope {
namespace {

std::string_view stemOf(std::string_view segment)
{
    return segment.substr(0, segment.size() - trailingDigits(segment).size());
}

/// The numbers in one segment of the keys that begin as `path` does, whatever their own numbers.
std::set<int64_t> numbersAt(const std::vector<std::string_view>& keys, std::string_view path, size_t segment)
{
    const auto wanted = split(path, '.');
    std::set<int64_t> numbers;
    for (const std::string_view key : keys) {
        const auto own = key.starts_with(stemOf(wanted[0])) ? split(key, '.') : std::vector<std::string_view>();
        if (own.size() >= wanted.size() &&
            std::ranges::equal(std::span(own).first(wanted.size()), wanted, {}, stemOf, stemOf)) {
            numbers.insert(parseNatural(trailingDigits(own[segment])).value_or(-1));
        }
    }
    return numbers;
}

class Placer {
public:
    Placer(const Plan& plan, const MappingRequest& request) : m_plan(plan), m_request(request)
    {
        for (const Target& target : plan.targets) {
            std::string_view scope = parentPath(target.key);
            while (!scope.empty() && m_modelScopes.insert(scope).second) {
                scope = parentPath(scope);
            }
        }
    }

    /// A rule that goes last misses what later rules would have made of its keys, had they seen the new names.
    PlacedProposal place(const Proposal& proposal) const
    {
        constexpr size_t mostPlaces = 24;
        const size_t end = m_plan.rules.size();
        Attempt best = attempt(proposal, end);
        for (size_t position = end; best.unplaced > 0 && position-- > end - std::min(end, mostPlaces);) {
            Attempt earlier = attempt(proposal, position);
            const Effect& effect = earlier.placed.effect;
            const Effect& rival = best.placed.effect;
            if (earlier.strays == 0 && effect.fixed > rival.fixed && effect.broken <= rival.broken &&
                effect.replaced <= rival.replaced) {
                best = std::move(earlier);
            }
        }
        return best.placed;
    }

    /// Unset unless the shift takes each side's numbers exactly onto the other's. Otherwise fc1 onto layers.0 would
    /// also put fc3 onto layers.2, in a model whose odd layers are activations.
    std::optional<Proposal> renumbering(const MapRule& like) const
    {
        const std::string& to = m_request.target.path;
        const std::string from = currentPath(m_plan, m_request.source).value_or("");
        const std::vector<NumberPair> pairs = numberPairsOf(from, to);
        if (like.copy || like.replace || m_request.source.isKey != m_request.target.isKey ||
            std::ranges::all_of(pairs, [](const NumberPair& pair) { return pair.shift == 0; }) ||
            !numbersCorrespond(from, pairs)) {
            return std::nullopt;
        }
        std::optional<Attempt> best;
        const auto rank = [](const Attempt& each) {
            return std::tuple(each.placed.effect.broken, -each.placed.effect.fixed, -each.placed.approaching,
                              each.hits);
        };
        for (const MapRule& rule : renumberings(from, to)) {
            Attempt next = attempt({Reach::General, rule}, m_plan.rules.size());
            if (next.strays == 0 && (!best || rank(next) < rank(*best))) {
                best = std::move(next);
            }
        }
        return best ? std::optional<Proposal>(best->placed) : std::nullopt;
    }

private:
    struct Attempt {
        PlacedProposal placed;
        int64_t hits = 0;
        /// Of the keys that were pointed at: those that do not load, and those that have not come where they should.
        int64_t unplaced = 0;
        int64_t strays = 0;
    };

    bool numbersCorrespond(const std::string& from, const std::vector<NumberPair>& pairs) const
    {
        std::vector<std::string_view> current;
        for (const SourceFate& fate : m_plan.sources) {
            if (fate.finalKey) {
                current.emplace_back(*fate.finalKey);
            }
        }
        std::vector<std::string_view> wanted;
        for (const Target& target : m_plan.targets) {
            wanted.emplace_back(target.key);
        }
        return std::ranges::all_of(pairs, [&](const NumberPair& pair) {
            const auto shifted = [&pair](int64_t number) { return number + pair.shift; };
            return pair.shift == 0 ||
                   std::ranges::equal(numbersAt(current, from, pair.sourceSegment),
                                      numbersAt(wanted, m_request.target.path, pair.targetSegment), {}, shifted);
        });
    }

    /// How many segments of a key lie below the deepest scope of the model that holds it.
    int64_t distanceOf(std::string_view key) const
    {
        int64_t distance = 0;
        for (; !key.empty() && !m_modelScopes.contains(key); key = parentPath(key)) {
            ++distance;
        }
        return distance;
    }

    Attempt attempt(const Proposal& proposal, size_t position) const
    {
        Attempt result{{proposal, position}};
        const Plan after = makeLeanPlan(m_plan.checkpoint, m_plan.model, result.placed.appliedTo(m_plan.rules));
        result.placed.effect = effectOf(m_plan, after);
        result.hits = after.outcomes[position].hits;
        for (size_t source = 0; source < after.sources.size(); ++source) {
            const std::optional<std::string>& was = m_plan.sources[source].finalKey;
            const std::optional<std::string>& now = after.sources[source].finalKey;
            if (!was || !now) {
                continue;
            }
            const bool isUnused = after.sources[source].status == Status::Unexpected;
            result.placed.approaching += isUnused && now != was && distanceOf(*now) < distanceOf(*was) ? 1 : 0;
            if (m_plan.sources[source].status == Status::Unexpected &&
                isWithin(m_plan.sourceKey(source), m_request.source.path)) {
                result.unplaced += isUnused ? 1 : 0;
                result.strays += isWithin(*now, m_request.target.path) ? 0 : 1;
            }
        }
        return result;
    }

    const Plan& m_plan;
    const MappingRequest& m_request;
    std::unordered_set<std::string_view> m_modelScopes;
};

} // namespace

Rules PlacedProposal::appliedTo(Rules rules) const
{
    rules.insert(rules.begin() + static_cast<ptrdiff_t>(position), {rule});
    return rules;
}

std::string PlacedProposal::outcome() const
{
    if (approaching == 0) {
        return describe(effect);
    }
    const bool doesMore =
        effect.fixed + effect.placed + effect.broken + effect.mismatched + effect.replaced + effect.blocked > 0;
    return fmt::format("{}puts {} in the model's scopes, with their inner names still to map",
                       doesMore ? describe(effect) + "; " : "", counted(approaching, "key"));
}

PlacedProposal appended(const Plan& plan, const Proposal& proposal)
{
    return {proposal, plan.rules.size()};
}

std::vector<PlacedProposal> placeMappings(const Plan& plan, const MappingRequest& request)
{
    std::vector<Proposal> proposals = proposeMappings(plan, request);
    if (proposals.empty()) {
        return {};
    }
    const Placer placer(plan, request);
    if (const auto shifting = placer.renumbering(proposals[0].rule)) {
        if (proposals[0].reach != Reach::General) {
            proposals.insert(proposals.begin(), *shifting);
        } else if (shifting->effect.broken <= proposals[0].effect.broken &&
                   shifting->effect.fixed >= proposals[0].effect.fixed) {
            proposals[0] = *shifting;
        }
    }
    std::vector<PlacedProposal> placed;
    for (const Proposal& proposal : proposals) {
        placed.push_back(placer.place(proposal));
    }
    return placed;
}

} // namespace ckptscope
