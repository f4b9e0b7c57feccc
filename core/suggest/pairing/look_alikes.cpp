#include "core/suggest/pairing/look_alikes.h"

#include "core/suggest/outline/ranks.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

namespace ckptscope::suggest {
namespace {

/// By how much a pair must fit better than either of the two does with a look-alike.
constexpr double firmMargin = 0.15;
constexpr double forSharedScope = 0.4;

/// Two units that go together. A module that has no partner lacks the other.
struct Couple {
    const Unit* from = nullptr;
    const Unit* to = nullptr;
    bool isSure = false;
};

size_t layerAround(const Outline& side, size_t module)
{
    size_t scope = side.modules()[module].scope;
    while (scope != 0 && !side.scopes()[scope].isLayer) {
        scope = side.scopes()[scope].parent;
    }
    return scope;
}

int64_t elementsOf(const Unit& unit)
{
    return unit.shape() ? elementCount(*unit.shape()) : -1;
}

/// From 0, for the same tensors in the same shapes, to 3, where they cannot be paired.
int misfitOf(const Unit& from, const Unit& to)
{
    const auto change = from.shape() && to.shape() ? changeBetween(*from.shape(), *to.shape()) : std::nullopt;
    if (!change || from.mainRole != to.mainRole || Lexicon::get().contradict(from.meaning, to.meaning)) {
        return 3;
    }
    const auto roleOf = [](const auto& shape) { return shape.first; };
    return change == Change::Transposed                                                               ? 2
           : change == Change::None && std::ranges::equal(from.shapes, to.shapes, {}, roleOf, roleOf) ? 0
                                                                                                      : 1;
}

bool differOnlyInNumbers(const Unit& first, const Unit& second)
{
    return !first.meaning.isConvention && !second.meaning.isConvention &&
           templateOf(first.path) == templateOf(second.path);
}

class LookAlikes {
public:
    LookAlikes(const Outline& from, const Outline& to, const Region& region, const Partners& partners)
        : m_from(from), m_to(to), m_region(region), m_partners(partners)
    {
    }

    void run(std::span<Match> matches)
    {
        gather(matches);
        // A norm is placed by the matrix beside it, so each round may settle more.
        std::vector<Match*> open;
        for (Match& match : matches) {
            if (match.isClear) {
                open.push_back(&match);
            }
        }
        const auto settle = [this](const Match* match) {
            const bool isSettled = isSingledOut(*match);
            if (isSettled) {
                m_unsettled.erase(match->from.modules[0]);
            }
            return isSettled;
        };
        while (std::erase_if(open, settle) > 0) {
        }
        std::ranges::for_each(open, [](Match* match) { match->isClear = false; });
    }

private:
    const Unit* unitOf(const Outline& side, size_t module, size_t region)
    {
        return &m_units.emplace_back(std::move(singleUnits(side, {module}, side.scopes()[region].path)[0]));
    }

    /// The matches, and whatever else of their sizes lies in the same layers.
    void gather(std::span<const Match> matches)
    {
        std::array<std::unordered_set<size_t>, 2> seen;
        std::array<std::unordered_set<size_t>, 2> layers;
        for (const Match& match : matches) {
            m_couples[elementsOf(match.from)].push_back({&match.from, &match.to, match.isClear});
            m_unsettled.insert(match.from.modules[0]);
            seen[0].insert(match.from.modules.begin(), match.from.modules.end());
            seen[1].insert(match.to.modules.begin(), match.to.modules.end());
            layers[0].insert(layerAround(m_from, match.from.modules[0]));
            layers[1].insert(layerAround(m_to, match.to.modules[0]));
        }
        const auto couplesFor = [&](const Outline& side, size_t which, size_t module) {
            const Module& own = side.modules()[module];
            const auto found = m_couples.find(side.mainTensorOf(own).count());
            const bool isRival = found != m_couples.end() && !own.isIncidental && !seen.at(which).contains(module) &&
                                 layers.at(which).contains(layerAround(side, module));
            return isRival ? &found->second : nullptr;
        };
        for (const size_t module : m_from.scopes()[m_region.from].modules) {
            const auto& partner = m_partners.ofSource[module];
            const bool isBeside = partner && m_to.holds(m_region.to, *partner);
            if (auto* couples = couplesFor(m_from, 0, module); couples && (!partner || isBeside)) {
                couples->push_back({unitOf(m_from, module, m_region.from),
                                    partner ? unitOf(m_to, *partner, m_region.to) : nullptr, true});
            }
        }
        for (const size_t module : m_to.scopes()[m_region.to].modules) {
            if (auto* couples = couplesFor(m_to, 1, module); couples && !m_partners.ofTarget[module]) {
                couples->push_back({nullptr, unitOf(m_to, module, m_region.to)});
            }
        }
    }

    /// Whether the scopes around the two, within the region, hold a pair that is settled.
    bool shareAScope(const Unit& from, const Unit& to) const
    {
        const Module& source = m_from.modules()[from.modules[0]];
        const Module& target = m_to.modules()[to.modules[0]];
        const auto settledPartnerOf = [this](size_t module) {
            return m_unsettled.contains(module) ? std::nullopt : m_partners.ofSource[module];
        };
        // In a Sequential a norm follows its convolution.
        const auto afterSource = source.previous ? settledPartnerOf(*source.previous) : std::nullopt;
        const auto afterTarget = target.previous ? m_partners.ofTarget[*target.previous] : std::nullopt;
        if (afterSource && afterSource == target.previous) {
            return true;
        }
        if (afterTarget && settledPartnerOf(*afterTarget) && !from.meaning.numbers.empty() &&
            m_from.modules()[*afterTarget].scope == source.scope &&
            trailingDigits(m_from.modules()[*afterTarget].path) == trailingDigits(source.path)) {
            return true;
        }
        return isInner(m_from, source.scope, m_region.from) && isInner(m_to, target.scope, m_region.to) &&
               std::ranges::any_of(m_from.scopes()[source.scope].modules, [&](size_t module) {
                   const auto partner = settledPartnerOf(module);
                   return module != from.modules[0] && partner && *partner != to.modules[0] &&
                          m_to.holds(target.scope, *partner);
               });
    }

    double evidenceFor(const Unit& from, const Unit& to) const
    {
        return similarity(from.meaning, to.meaning) + (shareAScope(from, to) ? forSharedScope : 0);
    }

    /// Both sides count them, or they are a layer's two norms and their names say which runs first.
    static bool runAlike(const Match& match, const Couple& rival, size_t rivals)
    {
        const bool areCounted =
            differOnlyInNumbers(match.from, *rival.from) && differOnlyInNumbers(match.to, *rival.to);
        const bool areTwoNorms = rivals == 1 && match.from.meaning.has("norm") && match.to.meaning.has("norm") &&
                                 areOrdered(match.from, *rival.from) && areOrdered(match.to, *rival.to);
        return areCounted ? naturalLess(match.from.path, rival.from->path) == naturalLess(match.to.path, rival.to->path)
                          : areTwoNorms && (match.from.meaning.order < rival.from->meaning.order) ==
                                               (match.to.meaning.order < rival.to->meaning.order);
    }

    bool isSingledOut(const Match& match) const
    {
        const int misfit = misfitOf(match.from, match.to);
        std::vector<const Couple*> rivals;
        for (const Couple& other : m_couples.at(elementsOf(match.from))) {
            const int allowed =
                std::min(std::max(misfit, other.from && other.to ? misfitOf(*other.from, *other.to) : 1), 2);
            if (other.from != &match.from && (!other.from || misfitOf(*other.from, match.to) <= allowed) &&
                (!other.to || misfitOf(match.from, *other.to) <= allowed)) {
                rivals.push_back(&other);
            }
        }
        const double own = rivals.empty() ? 0 : evidenceFor(match.from, match.to);
        return std::ranges::all_of(rivals, [&](const Couple* rival) {
            const double forSource = rival->from ? evidenceFor(*rival->from, match.to) : 0;
            const double forTarget = rival->to ? evidenceFor(match.from, *rival->to) : 0;
            const double margin = own - std::max(forSource, forTarget);
            if (margin >= firmMargin || !rival->from || !rival->to || !rival->isSure) {
                return margin >= firmMargin;
            }
            // A pair that is not a second choice may lean on how well its rival's two go together.
            const double overSwapping = own + evidenceFor(*rival->from, *rival->to) - forSource - forTarget;
            return (overSwapping >= 2 * firmMargin && margin > -firmMargin) ||
                   (overSwapping > -firmMargin && runAlike(match, *rival, rivals.size()));
        });
    }

    const Outline& m_from;
    const Outline& m_to;
    const Region& m_region;
    const Partners& m_partners;
    std::deque<Unit> m_units;
    /// By their elements.
    std::map<int64_t, std::vector<Couple>> m_couples;
    /// The first source modules of the matches that nothing has singled out yet.
    std::unordered_set<size_t> m_unsettled;
};

} // namespace

void doubtLookAlikes(const Outline& from, const Outline& to, const Region& region, const Partners& partners,
                     std::span<Match> matches)
{
    if (std::ranges::any_of(matches, &Match::isClear)) {
        LookAlikes(from, to, region, partners).run(matches);
    }
}

} // namespace ckptscope::suggest
