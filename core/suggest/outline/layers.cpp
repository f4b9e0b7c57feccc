#include "core/suggest/outline/layers.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>
#include <unordered_set>

namespace ckptscope::suggest {
namespace {

using Scopes = std::vector<size_t>;
/// Scopes that differ only in their numbers, in the order of those, by their template.
using Families = std::map<std::string, Scopes>;

/// One side's scopes within the region, and which of them are spoken for.
class Pool {
public:
    Pool(const Outline& outline, size_t top) : m_outline(outline), m_top(top) { collect(top); }

    const Scope& operator[](size_t scope) const { return m_outline.scopes()[scope]; }
    const std::map<int64_t, Scopes, std::greater<>>& byMass() const { return m_byMass; }

    void take(size_t scope)
    {
        m_taken.insert(scope);
        for (size_t above = scope; above != m_top; above = (*this)[above].parent) {
            m_touched.insert(above);
        }
    }

    bool isFree(size_t scope) const
    {
        size_t above = scope;
        while (above != m_top && !m_taken.contains(above)) {
            above = (*this)[above].parent;
        }
        return above == m_top && !m_touched.contains(scope);
    }

    Families familiesOf(Scopes scopes) const
    {
        std::erase_if(scopes, [this](size_t scope) { return !isFree(scope); });
        std::ranges::sort(scopes, naturalLess, [this](size_t scope) { return std::string_view((*this)[scope].path); });
        Families families;
        for (const size_t scope : scopes) {
            families[templateOf(relativePath((*this)[scope].path, (*this)[m_top].path))].push_back(scope);
        }
        return families;
    }

    /// Empty if the names do not tell which family runs first.
    Scopes inRunningOrder(const Families& families) const
    {
        std::map<std::vector<int64_t>, const Scopes*> ordered;
        Scopes all;
        for (const auto& [name, scopes] : families) {
            ordered[Lexicon::get().meaningOf(name.substr(0, name.find('#'))).order] = &scopes;
        }
        for (const auto& [order, scopes] : ordered) {
            all.insert(all.end(), scopes->begin(), scopes->end());
        }
        return ordered.size() == families.size() ? all : Scopes();
    }

    /// Those with no layers in them.
    Families plainLayers() const { return familiesOf(m_layers); }

    /// The masses of a scope and of its like beside it, in the order of their numbers.
    std::vector<int64_t> siblingMasses(size_t scope) const
    {
        Scopes siblings = (*this)[(*this)[scope].parent].children;
        std::erase_if(siblings,
                      [&](size_t each) { return templateOf((*this)[each].path) != templateOf((*this)[scope].path); });
        std::ranges::sort(siblings, naturalLess, [this](size_t each) { return std::string_view((*this)[each].path); });
        std::vector<int64_t> masses;
        std::ranges::transform(siblings, std::back_inserter(masses),
                               [this](size_t each) { return (*this)[each].mass; });
        return masses;
    }

    std::multiset<Shape> matricesOf(size_t scope) const
    {
        std::multiset<Shape> shapes;
        for (const size_t index : (*this)[scope].modules) {
            if (const Module& module = m_outline.modules()[index];
                module.isMatrix && m_outline.mainTensorOf(module).hasShape()) {
                shapes.insert(m_outline.mainTensorOf(module).shape());
            }
        }
        return shapes;
    }

private:
    void collect(size_t parent)
    {
        for (const size_t child : (*this)[parent].children) {
            const Scope& scope = (*this)[child];
            // Of scopes within each other that weigh the same, the outermost stands for all.
            if ((scope.isLayer || scope.holdsLayers) && scope.mass > 0 &&
                (parent == m_top || scope.mass < (*this)[parent].mass)) {
                m_byMass[scope.mass].push_back(child);
            }
            if (scope.isLayer && !scope.holdsLayers) {
                m_layers.push_back(child);
            }
            collect(child);
        }
    }

    const Outline& m_outline;
    size_t m_top;
    std::map<int64_t, Scopes, std::greater<>> m_byMass;
    Scopes m_layers;
    std::unordered_set<size_t> m_taken;
    /// Taken, or above one that is.
    std::unordered_set<size_t> m_touched;
};

class LayerPairer {
public:
    LayerPairer(const Outline& from, const Outline& to, const Region& region, const KnownPartner& partnerOf)
        : m_from(from, region.from),
          m_to(to, region.to),
          m_target(to),
          m_isDoubtful(region.isDoubtful),
          m_partnerOf(partnerOf)
    {
    }

    std::vector<Region> run()
    {
        for (const auto& [mass, sources] : m_from.byMass()) {
            if (const auto targets = m_to.byMass().find(mass); targets != m_to.byMass().end()) {
                m_knownShifts.clear();
                pairKnown(sources, targets->second);
                pairFamilies(m_from.familiesOf(sources), m_to.familiesOf(targets->second), true);
            }
        }
        m_knownShifts.clear();
        pairFamilies(m_from.plainLayers(), m_to.plainLayers(), false);
        return std::move(m_pairs);
    }

private:
    void add(size_t from, size_t to, bool isDoubtful)
    {
        m_from.take(from);
        m_to.take(to);
        m_pairs.push_back({from, to, m_isDoubtful || isDoubtful});
    }

    int64_t shiftOf(size_t from, size_t to) const
    {
        const auto numberOf = [](std::string_view path) { return parseNatural(trailingDigits(path)).value_or(0); };
        return numberOf(m_to[to].path) - numberOf(m_from[from].path);
    }

    /// Where some keys already go, the others follow.
    void pairKnown(const Scopes& sources, const Scopes& targets)
    {
        const std::unordered_set<size_t> wanted(targets.begin(), targets.end());
        for (const size_t source : sources) {
            const Scopes& modules = m_from[source].modules;
            const auto known =
                std::ranges::find_if(modules, [this](size_t module) { return m_partnerOf(module).has_value(); });
            size_t target = known == modules.end() ? 0 : m_target.modules()[*m_partnerOf(*known)].scope;
            while (target != 0 && !wanted.contains(target)) {
                target = m_to[target].parent;
            }
            if (target != 0 && m_from.isFree(source) && m_to.isFree(target)) {
                add(source, target, false);
                m_knownShifts.insert(shiftOf(source, target));
            }
        }
    }

    /// Whether one has all the other's matrices, and not many more. That is so where the model has no shapes.
    bool oneHoldsTheOther(size_t from, size_t to) const
    {
        const auto [lighter, heavier] = std::minmax(m_from[from].mass, m_to[to].mass);
        const std::multiset<Shape> sources = m_from.matricesOf(from);
        const std::multiset<Shape> targets = m_to.matricesOf(to);
        const bool lacksShapes = std::ssize(targets) < m_to[to].matrices;
        return (lacksShapes || lighter * 2 > heavier) &&
               (std::ranges::includes(sources, targets) || std::ranges::includes(targets, sources));
    }

    double affinity(const Families::value_type& from, const Families::value_type& to, bool weighTheSame) const
    {
        const Lexicon& lexicon = Lexicon::get();
        const Meaning source = lexicon.meaningOf(from.first);
        const Meaning target = lexicon.meaningOf(to.first);
        const bool areAsMany = from.second.size() == to.second.size();
        const bool fits =
            weighTheSame ||
            (areAsMany && from.second.size() > 1 &&
             std::ranges::equal(from.second, to.second, [this](size_t a, size_t b) { return oneHoldsTheOther(a, b); }));
        if (!fits || lexicon.scopesContradict(source, target)) {
            return -1;
        }
        const bool isOtherCopy = lexicon.isSecondCopy(from.first) != lexicon.isSecondCopy(to.first);
        return similarity(source, target) + (areAsMany ? 1 : 0) + (isOtherCopy ? 0 : 0.2);
    }

    void pairFamilies(Families sources, Families targets, bool weighTheSame)
    {
        constexpr double clearLead = 0.1;
        constexpr double safeLead = 0.3;
        // One side numbers its layers straight through, and the other has them in several named parts.
        if (weighTheSame && std::min(sources.size(), targets.size()) == 1 && sources.size() != targets.size()) {
            const Scopes from = m_from.inRunningOrder(sources);
            const Scopes to = m_to.inRunningOrder(targets);
            for (size_t i = 0; from.size() == to.size() && i < from.size(); ++i) {
                add(from[i], to[i], true);
            }
            if (from.size() == to.size()) {
                return;
            }
        }
        // What is left over after a close call is no surer than that call.
        bool wasClose = false;
        while (!sources.empty() && !targets.empty()) {
            std::vector<std::tuple<double, Families::iterator, Families::iterator>> scored;
            for (auto from = sources.begin(); from != sources.end(); ++from) {
                for (auto to = targets.begin(); to != targets.end(); ++to) {
                    scored.emplace_back(affinity(*from, *to, weighTheSame), from, to);
                }
            }
            std::ranges::stable_sort(scored, std::greater(), [](const auto& each) { return std::get<0>(each); });
            const auto [score, from, to] = scored[0];
            const auto rival = std::find_if(scored.begin() + 1, scored.end(), [&best = scored[0]](const auto& each) {
                return std::get<1>(each) == std::get<1>(best) || std::get<2>(each) == std::get<2>(best);
            });
            if (score < 0 || (rival != scored.end() && score - std::get<0>(*rival) < clearLead)) {
                return;
            }
            wasClose = wasClose || (rival != scored.end() && score - std::get<0>(*rival) < safeLead);
            pairInOrder(from->second, to->second, !weighTheSame || wasClose);
            sources.erase(from);
            targets.erase(to);
        }
    }

    void pairInOrder(const Scopes& sources, Scopes targets, bool isDoubtful)
    {
        const std::vector<int64_t> sourceMasses = m_from.siblingMasses(sources[0]);
        const std::vector<int64_t> targetMasses = m_to.siblingMasses(targets[0]);
        if (sources.size() != targets.size()) {
            // Another depth, if these are all the layers there are.
            if (sourceMasses.size() != sources.size() || targetMasses.size() != targets.size() ||
                std::min(sources.size(), targets.size()) < 2) {
                return;
            }
            isDoubtful = true;
        }
        // A decoder may count from either end, which its unequal stages show.
        const bool isReversed =
            sourceMasses != targetMasses &&
            std::ranges::equal(sourceMasses.begin(), sourceMasses.end(), targetMasses.rbegin(), targetMasses.rend());
        if (isReversed) {
            std::ranges::reverse(targets);
        }
        const auto ascends = [](const Scope& scope) {
            const std::string_view list = parentPath(scope.path);
            return Lexicon::get().meaningOf(lastSegment(list)).has("ascent");
        };
        const bool mayBeReversed = sourceMasses.size() > 1 &&
                                   (ascends(m_from[sources[0]]) || ascends(m_to[targets[0]])) &&
                                   std::equal(sourceMasses.begin(), sourceMasses.end(), sourceMasses.rbegin());
        for (size_t i = 0; i < std::min(sources.size(), targets.size()); ++i) {
            // A spare layer does not stand in for a missing one, and one list under one name keeps its numbers.
            const int64_t shift = shiftOf(sources[i], targets[i]);
            const auto nameOf = [](std::string_view path) {
                return templateOf(relativePath(path, parentPath(parentPath(path))));
            };
            const bool isRenumbered = shift != 0 && nameOf(m_from[sources[i]].path) == nameOf(m_to[targets[i]].path);
            const bool skipsSome = shift != shiftOf(sources[0], targets[0]) &&
                                   m_from[sources[i]].parent == m_from[sources[0]].parent &&
                                   m_to[targets[i]].parent == m_to[targets[0]].parent && !isReversed;
            if (m_knownShifts.empty() || m_knownShifts.contains(shift)) {
                add(sources[i], targets[i], isDoubtful || mayBeReversed || isRenumbered || skipsSome);
            }
        }
    }

    Pool m_from;
    Pool m_to;
    const Outline& m_target;
    bool m_isDoubtful;
    const KnownPartner& m_partnerOf;
    std::vector<Region> m_pairs;
    /// How the numbers change in the layers of the present mass that were known.
    std::set<int64_t> m_knownShifts;
};

} // namespace

std::vector<Region> pairLayers(const Outline& from, const Outline& to, const Region& region,
                               const KnownPartner& partnerOf)
{
    return LayerPairer(from, to, region, partnerOf).run();
}

} // namespace ckptscope::suggest
