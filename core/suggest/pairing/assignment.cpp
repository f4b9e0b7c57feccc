#include "core/suggest/pairing/assignment.h"

#include "core/suggest/outline/ranks.h"
#include "core/suggest/pairing/look_alikes.h"
#include "core/suggest/pairing/steps.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ckptscope::suggest {
namespace {

// What each kind of evidence is worth, where the names count from 0 to 1.
constexpr double forNeighbours = 0.4;
constexpr double forFollowing = 0.2;
constexpr double forOrder = 0.25;
constexpr double forNumbers = 0.08;
constexpr double forRoles = 0.06;
constexpr double forDeclaredOrder = 0.04;
constexpr double againstTransposing = 0.15;
constexpr double againstBendingAConvention = 0.8;
constexpr double againstCrossingLevels = 0.5;
constexpr double againstCombining = 0.05;
constexpr double againstGuessing = 0.25;
constexpr double againstReshaping = 0.03;

/// The margins over every rival at which pairs are taken, round after round.
constexpr std::array margins{0.3, 0.15, 0.07, 0.03};
constexpr double clearMargin = 0.15;
/// What the names must score where the shapes are unknown, or must be changed at some risk.
constexpr double strongName = 0.45;
constexpr size_t mostUnits = 1500;

/// Every role that both have must fit, which is what tells a transposed matrix from its neighbour.
std::optional<Change> changeOf(const Unit& from, const Unit& to)
{
    if (from.mainRole != to.mainRole || (!from.isSingle() && !to.isSingle())) {
        return std::nullopt;
    }
    if (!to.shape()) {
        return Change::None;
    }
    const bool isSingle = from.isSingle() && to.isSingle();
    const auto change = changeBetween(*from.shape(), *to.shape());
    if (!change) {
        return isSingle && isGrownVocabulary(to.path, *from.shape(), *to.shape()) ? std::optional(Change::Resized)
                                                                                  : std::nullopt;
    }
    for (const auto& [role, shape] : from.shapes) {
        if (const auto other = to.shapes.find(role);
            other != to.shapes.end() && other->second && !changeBetween(*shape, *other->second)) {
            return std::nullopt;
        }
    }
    return isSingle || change != Change::Reshaped ? change : std::nullopt;
}

class Assigner {
public:
    Assigner(const Outline& from, const Outline& to, const Region& region, Partners& partners)
        : m_from(from), m_to(to), m_region(region), m_partners(partners)
    {
    }

    std::vector<Match> run(const std::function<bool(size_t, size_t)>& mayPair)
    {
        const auto freeIn = [](const Scope& scope, const std::vector<std::optional<size_t>>& partners) {
            std::vector<size_t> modules;
            std::ranges::copy_if(scope.modules, std::back_inserter(modules),
                                 [&](size_t module) { return !partners[module]; });
            return modules;
        };
        const Scope& source = m_from.scopes()[m_region.from];
        const Scope& target = m_to.scopes()[m_region.to];
        const std::vector<size_t> sources = freeIn(source, m_partners.ofSource);
        const std::vector<size_t> targets = freeIn(target, m_partners.ofTarget);
        if (sources.empty() || targets.empty() || sources.size() * targets.size() > mostUnits * mostUnits) {
            return {};
        }
        m_sources = singleUnits(m_from, sources, source.path);
        m_targets = singleUnits(m_to, targets, target.path);
        std::vector<Unit> joined = compositeUnits(m_sources, m_targets);
        std::ranges::move(compositeUnits(m_targets, m_sources), std::back_inserter(m_targets));
        std::ranges::move(joined, std::back_inserter(m_sources));

        findCandidates(mayPair);
        // Matrices first: their shapes tell more, and they then show where the norms beside them go.
        while (takeThoseAhead(clearMargin, true)) {
        }
        for (const auto* needed = margins.begin(); needed != margins.end() && !m_candidates.empty();) {
            needed = takeThoseAhead(*needed) ? margins.begin() : needed + 1;
        }
        doubtLookAlikes(m_from, m_to, m_region, m_partners, m_matches);
        return std::move(m_matches);
    }

private:
    struct Candidate {
        size_t from = 0;
        size_t to = 0;
        Change change = Change::None;
        double name = 0;
        /// All but the neighbours, which change as pairs are taken.
        double fixed = 0;
        /// However far ahead it is.
        bool isDoubtful = false;
        double score = 0;
    };

    void findCandidates(const std::function<bool(size_t, size_t)>& mayPair)
    {
        const std::vector<Ranks> sourceRanks = ranksOf(m_sources, m_from, m_region.from);
        const std::vector<Ranks> targetRanks = ranksOf(m_targets, m_to, m_region.to);
        const auto sizeOf = [](const Unit& unit) { return unit.shape() ? elementCount(*unit.shape()) : 0; };
        std::vector<int64_t> sizes;
        std::ranges::transform(m_targets, std::back_inserter(sizes), sizeOf);
        for (size_t a = 0; a < m_sources.size(); ++a) {
            const int64_t size = sizeOf(m_sources[a]);
            for (size_t b = 0; b < m_targets.size(); ++b) {
                const bool isNear = sizes[b] == 0 || (sizes[b] < 2 * size && size < 2 * sizes[b]);
                if (isNear && mayPair(m_sources[a].modules[0], m_targets[b].modules[0])) {
                    consider(a, b, sourceRanks[a], targetRanks[b]);
                }
            }
        }
    }

    void consider(size_t a, size_t b, const Ranks& sourceRanks, const Ranks& targetRanks)
    {
        const Unit& from = m_sources[a];
        const Unit& to = m_targets[b];
        const auto change = changeOf(from, to);
        if (!change || Lexicon::get().contradict(from.meaning, to.meaning)) {
            return;
        }
        const double name = similarity(from.meaning, to.meaning);
        const bool sameRoles = std::ranges::equal(
            from.shapes, to.shapes, {}, [](const auto& role) { return role.first; },
            [](const auto& role) { return role.first; });
        const bool isIncidental =
            m_from.modules()[from.modules[0]].isIncidental || m_to.modules()[to.modules[0]].isIncidental;
        const bool isRisky = !to.shape() || change == Change::Resized || isIncidental;
        const bool isVector = from.shape()->size() < 2 && !sameRoles;
        if ((isRisky && name < strongName) || (isVector && name < strongName / 2)) {
            return;
        }
        const bool isConvention = from.meaning.isConvention != to.meaning.isConvention;
        const auto worth = [](bool holds, double value) { return holds ? value : 0; };
        const double fixed =
            name +
            worth(sourceRanks.running.agrees(targetRanks.running) || sourceRanks.numbered.agrees(targetRanks.numbered),
                  forOrder) +
            worth(!from.meaning.numbers.empty() && from.meaning.numbers == to.meaning.numbers, forNumbers) +
            worth(sameRoles, forRoles) + worth(sourceRanks.declared.agrees(targetRanks.declared), forDeclaredOrder) -
            worth(change == Change::Transposed, isConvention ? againstBendingAConvention : againstTransposing) -
            worth(change == Change::Reshaped, againstReshaping) -
            worth(!from.isSingle() || !to.isSingle(), againstCombining) -
            worth(from.isGuess || to.isGuess, againstGuessing) -
            worth(sourceRanks.crossesLevels(targetRanks), againstCrossingLevels);
        const bool hasRivals = sourceRanks.levels[0] + sourceRanks.levels[1] > 1;
        const bool ordersDisagree = name < 1 && sourceRanks.numbered.among > 1 && targetRanks.numbered.among < 2 &&
                                    sourceRanks.declared.among == targetRanks.declared.among &&
                                    sourceRanks.declared.among > 1 &&
                                    !sourceRanks.declared.agrees(targetRanks.declared);
        m_candidates.push_back(
            {a, b, *change, name, fixed, (isConvention && (hasRivals || change != Change::None)) || ordersDisagree});
    }

    /// Of the modules that are paired in the scopes around the two, the share that is paired with each other.
    double neighbourShare(const Candidate& candidate)
    {
        const size_t source = m_from.modules()[m_sources[candidate.from].modules[0]].scope;
        const size_t target = m_to.modules()[m_targets[candidate.to].modules[0]].scope;
        if (!isInner(m_from, source, m_region.from) || !isInner(m_to, target, m_region.to)) {
            return 0;
        }
        const auto [known, isNew] = m_shares.try_emplace({source, target}, 0);
        if (isNew) {
            double shared = 0;
            double paired = 0;
            for (const size_t module : m_from.scopes()[source].modules) {
                const auto& partner = m_partners.ofSource[module];
                paired += partner ? 1 : 0;
                shared += partner && m_to.holds(target, *partner) ? 1 : 0;
            }
            const auto others = std::ranges::count_if(m_to.scopes()[target].modules, [this](size_t module) {
                return m_partners.ofTarget[module].has_value();
            });
            known->second = shared / std::max({paired, static_cast<double>(others), 1.0});
        }
        return known->second;
    }

    /// In a Sequential a norm follows its convolution, whose partner then lies beside the norm's.
    bool followsAlike(const Candidate& candidate) const
    {
        const Module& source = m_from.modules()[m_sources[candidate.from].modules[0]];
        const Module& target = m_to.modules()[m_targets[candidate.to].modules[0]];
        const auto holds = [](const Module& own, const Module& other, const Outline& otherSide,
                              const std::vector<std::optional<size_t>>& partners) {
            return own.previous && partners[*own.previous] &&
                   parentPath(otherSide.modules()[*partners[*own.previous]].path) == parentPath(other.path);
        };
        return holds(source, target, m_to, m_partners.ofSource) || holds(target, source, m_from, m_partners.ofTarget);
    }

    /// The two best candidates that want each module.
    using Contenders = std::unordered_map<size_t, std::array<const Candidate*, 2>>;

    static void enter(Contenders& contenders, const Unit& unit, const Candidate& candidate)
    {
        for (const size_t module : unit.modules) {
            auto& [first, second] = contenders[module];
            if (!first || candidate.score > first->score) {
                second = std::exchange(first, &candidate);
            } else if (!second || candidate.score > second->score) {
                second = &candidate;
            }
        }
    }

    /// Returns whether it took any.
    bool takeThoseAhead(double needed, bool matricesOnly = false)
    {
        m_shares.clear();
        Contenders sources;
        Contenders targets;
        for (Candidate& candidate : m_candidates) {
            candidate.score = candidate.fixed + forNeighbours * neighbourShare(candidate) +
                              (followsAlike(candidate) ? forFollowing : 0);
            enter(sources, m_sources[candidate.from], candidate);
            enter(targets, m_targets[candidate.to], candidate);
        }
        const size_t before = m_matches.size();
        for (const Candidate& candidate : m_candidates) {
            double margin = 1;
            for (const auto& [unit, contenders] :
                 {std::pair(&m_sources[candidate.from], &sources), std::pair(&m_targets[candidate.to], &targets)}) {
                for (const size_t module : unit->modules) {
                    const auto& [first, second] = contenders->at(module);
                    const Candidate* rival = first == &candidate ? second : first;
                    margin = rival ? std::min(margin, candidate.score - rival->score) : margin;
                }
            }
            if (margin >= needed &&
                (!matricesOnly || m_from.modules()[m_sources[candidate.from].modules[0]].isMatrix)) {
                take(candidate, margin);
            } else if (needed < clearMargin) {
                m_hasCloseCalls.insert({candidate.from, candidate.to});
            }
        }
        std::erase_if(m_candidates, [this](const Candidate& candidate) {
            return std::ranges::any_of(m_sources[candidate.from].modules,
                                       [this](size_t module) { return m_partners.ofSource[module].has_value(); }) ||
                   std::ranges::any_of(m_targets[candidate.to].modules,
                                       [this](size_t module) { return m_partners.ofTarget[module].has_value(); });
        });
        return m_matches.size() > before;
    }

    void take(const Candidate& candidate, double margin)
    {
        const Unit& from = m_sources[candidate.from];
        const Unit& to = m_targets[candidate.to];
        std::ranges::for_each(from.modules, [&](size_t module) { m_partners.ofSource[module] = to.modules[0]; });
        std::ranges::for_each(to.modules, [&](size_t module) { m_partners.ofTarget[module] = from.modules[0]; });
        // What is left over after a close call is no surer than that call.
        const bool isClear = margin >= clearMargin && !m_hasCloseCalls.contains({candidate.from, candidate.to}) &&
                             !m_region.isDoubtful && to.shape() && !candidate.isDoubtful && !from.isGuess &&
                             !to.isGuess;
        m_matches.push_back({from, to, candidate.change, candidate.name, isClear});
    }

    const Outline& m_from;
    const Outline& m_to;
    const Region& m_region;
    Partners& m_partners;
    std::vector<Unit> m_sources;
    std::vector<Unit> m_targets;
    std::vector<Candidate> m_candidates;
    std::map<std::pair<size_t, size_t>, double> m_shares;
    std::set<std::pair<size_t, size_t>> m_hasCloseCalls;
    std::vector<Match> m_matches;
};

} // namespace

std::vector<Match> assignModules(const Outline& from, const Outline& to, const Region& region, Partners& partners,
                                 const std::function<bool(size_t, size_t)>& mayPair)
{
    return Assigner(from, to, region, partners).run(mayPair);
}

} // namespace ckptscope::suggest
