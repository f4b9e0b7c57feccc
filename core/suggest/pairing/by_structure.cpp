// Pairs that only structure gives: layers by their mass and number, and within them modules by shape and name.

#include "core/model/architecture.h"
#include "core/suggest/pairing/assignment.h"
#include "core/suggest/pairing/fused_match.h"
#include "core/suggest/pairing/steps.h"

#include <algorithm>
#include <unordered_set>

namespace ckptscope::suggest {
namespace {

constexpr double fairName = 0.35;
constexpr double sameName = 0.9;

class Aligner {
public:
    explicit Aligner(Pairing& pairing)
        : m_pairing(pairing), m_from(pairing.sourceOutline()), m_to(pairing.targetOutline())
    {
        m_partners.ofSource.resize(m_from.modules().size());
        m_partners.ofTarget.resize(m_to.modules().size());
        for (size_t target = 0; target < pairing.targets().size(); ++target) {
            const Module& module = m_to.modules()[m_to.moduleOf(target)];
            if (const auto item = pairing.itemOf(target); item && module.keys.at(module.mainRole) == target) {
                m_partners.ofSource[m_from.moduleOf(*item)] = m_to.moduleOf(target);
                m_partners.ofTarget[m_to.moduleOf(target)] = m_from.moduleOf(*item);
            }
        }
        m_anchored = m_partners;
    }

    void run()
    {
        const auto known = std::ranges::count_if(m_partners.ofTarget, &std::optional<size_t>::has_value);
        m_inLayerSource.resize(m_from.modules().size());
        m_inLayerTarget.resize(m_to.modules().size());
        align({});
        const auto renamed = std::ranges::count_if(m_matches, &Match::isInLayer);
        const bool isPort = renamed * 2 > known;
        std::unordered_set<size_t> misshapen;
        for (const auto& [item, target] : m_pairing.namesakes()) {
            misshapen.insert(m_to.moduleOf(target));
        }
        for (Match& match : m_matches) {
            // Within one codebase, a key of the wrong shape is not mended by another that happens to fit.
            const bool displaces = !isPort && misshapen.contains(match.to.modules[0]);
            if (!displaces && (match.isInLayer || standsAlone(match, isPort))) {
                match.isClear = match.isClear && !m_isUntidy &&
                                (match.isInLayer || (isPort ? match.nameScore > 0 : match.nameScore >= sameName));
                addExplanations(match);
            }
        }
    }

private:
    void align(const Region& region)
    {
        m_pairing.checkStop();
        const auto isPaired = [this](size_t module) { return m_partners.ofTarget[module].has_value(); };
        if (std::ranges::all_of(m_to.scopes()[region.to].modules, isPaired)) {
            return;
        }
        for (const Region& inner :
             pairLayers(m_from, m_to, region, [this](size_t module) { return m_partners.ofSource[module]; })) {
            align(inner);
        }
        // What was left over in one layer does not belong to what was left over in another.
        const auto mayPair = [this](size_t source, size_t target) {
            const Module& module = m_to.modules()[target];
            return (!m_inLayerSource[source] || !m_inLayerTarget[target]) &&
                   m_pairing.isFreeTarget(module.keys.at(module.mainRole));
        };
        const Scope& source = m_from.scopes()[region.from];
        const Scope& target = m_to.scopes()[region.to];
        const size_t firstMatch = m_matches.size();
        for (Match& match : assignModules(m_from, m_to, region, m_partners, mayPair)) {
            // Layers that were not paired whole are not paired piece by piece either.
            const bool isRenumbered = match.from.path != match.to.path &&
                                      templateOf(match.from.path) == templateOf(match.to.path) && !source.isLayer &&
                                      !target.isLayer;
            match.isInLayer = !isRenumbered && region.from != 0 &&
                              (source.isLayer || target.isLayer || source.mass == target.mass) &&
                              !m_inLayerSource[match.from.modules[0]] && !m_inLayerTarget[match.to.modules[0]];
            if (match.isInLayer) {
                std::ranges::for_each(match.from.modules, [&](size_t module) { m_anchored.ofSource[module] = 0; });
                std::ranges::for_each(match.to.modules, [&](size_t module) { m_anchored.ofTarget[module] = 0; });
            }
            m_matches.push_back(std::move(match));
        }
        if (source.isLayer || target.isLayer) {
            doubtIfUntidy(region, firstMatch);
            std::ranges::for_each(source.modules, [this](size_t module) { m_inLayerSource[module] = true; });
            std::ranges::for_each(target.modules, [this](size_t module) { m_inLayerTarget[module] = true; });
        }
    }

    /// Two layers of one design leave only look-alikes over. If they leave more, what did pair may be chance.
    void doubtIfUntidy(const Region& region, size_t firstMatch)
    {
        const auto leftoversOf = [](const Outline& side, size_t scope,
                                    const std::vector<std::optional<size_t>>& partners) {
            std::multiset<Shape> shapes;
            for (const size_t module : side.scopes()[scope].modules) {
                if (!side.scopes()[scope].holdsLayers && !partners[module] && !side.modules()[module].isIncidental) {
                    shapes.insert(side.mainTensorOf(side.modules()[module]).shape());
                }
            }
            return shapes;
        };
        const std::span matches = std::span(m_matches).subspan(firstMatch);
        const auto isOtherKind = [](const Match& match) {
            return match.from.shapes.contains("running_var") != match.to.shapes.contains("running_var");
        };
        if (leftoversOf(m_from, region.from, m_partners.ofSource) !=
                leftoversOf(m_to, region.to, m_partners.ofTarget) ||
            std::ranges::any_of(matches, isOtherKind)) {
            m_isUntidy = true;
        }
    }

    /// Whether all of the head, stem or other scope that a module belongs to has found a partner.
    static bool isWhollyPaired(const Outline& side, size_t module, const std::vector<std::optional<size_t>>& anchored,
                               const std::vector<std::optional<size_t>>& partners)
    {
        const auto isLoose = [&](size_t scope) {
            return scope != 0 && std::ranges::none_of(side.scopes()[scope].modules,
                                                      [&](size_t each) { return anchored[each].has_value(); });
        };
        size_t scope = side.modules()[module].scope;
        if (!isLoose(scope)) {
            return true;
        }
        while (isLoose(side.scopes()[scope].parent)) {
            scope = side.scopes()[scope].parent;
        }
        return std::ranges::all_of(side.scopes()[scope].modules,
                                   [&](size_t each) { return partners[each] || side.modules()[each].isIncidental; });
    }

    /// Outside the layers a shape proves little: an old head may have that of a new one. Between two codebases, where
    /// no name is expected to survive, it is enough if nothing around the two is left over.
    bool standsAlone(const Match& match, bool isPort) const
    {
        const bool source = isWhollyPaired(m_from, match.from.modules[0], m_anchored.ofSource, m_partners.ofSource);
        const bool target = isWhollyPaired(m_to, match.to.modules[0], m_anchored.ofTarget, m_partners.ofTarget);
        if (isPort) {
            return (source && target) || match.nameScore >= fairName;
        }
        const bool isOtherLayer = m_from.isInLayer(match.from.modules[0]) && m_to.isInLayer(match.to.modules[0]) &&
                                  match.from.meaning.numbers != match.to.meaning.numbers;
        if (isOtherLayer || diverge(match.from.meaning, match.to.meaning)) {
            return false;
        }
        return (source && target && match.nameScore >= fairName) || ((source || target) && match.nameScore >= sameName);
    }

    void addExplanations(const Match& match)
    {
        for (const auto& [role, shape] : match.from.shapes) {
            if (!match.to.shapes.contains(role)) {
                continue;
            }
            Link link{.change = role == match.from.mainRole ? match.change : Change::None,
                      .parts = std::max(match.from.parts, match.to.parts),
                      .isStacked = match.from.isStacked || match.to.isStacked};
            const auto keysOf = [role = role](const Outline& side, const Unit& unit) {
                std::vector<size_t> keys;
                std::ranges::transform(unit.modules, std::back_inserter(keys),
                                       [&](size_t module) { return side.modules()[module].keys.at(role); });
                return keys;
            };
            link.items = keysOf(m_from, match.from);
            link.targets = keysOf(m_to, match.to);
            if (!std::ranges::all_of(link.items, [this](size_t item) { return m_pairing.isFreeItem(item); }) ||
                !std::ranges::all_of(link.targets, [this](size_t target) { return m_pairing.isFreeTarget(target); })) {
                continue;
            }
            if (link.isSimple()) {
                const bool isCertain = match.isClear;
                linkPair(m_pairing, link.items[0], link.targets[0], Cause::Renamed,
                         isCertain ? Confidence::Certain : Confidence::Question,
                         isCertain ? "The same layers with the same shapes have other names in the model"
                                   : doubtAbout(match));
            } else {
                m_pairing.add(explainFusedMatch(match, link, link.items.size() == 1 ? m_to : m_from,
                                                m_facts.headsAt(m_pairing.targets()[link.targets[0]].key)));
            }
        }
    }

    std::string doubtAbout(const Match& match) const
    {
        if (!match.to.shape()) {
            return "The names are alike, but the error gives no shapes to check them by";
        }
        if (m_isUntidy) {
            return "The shapes fit, but the layers are not built quite alike, so these modules may do different jobs; "
                   "check them against the code";
        }
        if (match.from.meaning.isConvention != match.to.meaning.isConvention) {
            return "These are paired by what numbered names such as w1 and w3 usually mean, but some codebases number "
                   "them differently; check them against the code";
        }
        return match.isInLayer
                   ? "The shapes fit, but these are paired only by their order or by vaguely similar names; check them "
                     "against the code"
                   : "The shapes fit and few other keys are left, but the names do not show that these belong together";
    }

    Pairing& m_pairing;
    Outline m_from;
    const Outline& m_to;
    Architectures m_facts{m_pairing.plan().model.get(), m_pairing.plan().checkpoint.get()};
    Partners m_partners;
    /// Set for the modules that were known before, or were paired within layers.
    Partners m_anchored;
    std::vector<bool> m_inLayerSource;
    std::vector<bool> m_inLayerTarget;
    std::vector<Match> m_matches;
    bool m_isUntidy = false;
};

} // namespace

void pairByStructure(Pairing& pairing)
{
    if (!pairing.freeItems().empty() && !pairing.freeTargets().empty()) {
        Aligner(pairing).run();
    }
}

} // namespace ckptscope::suggest
