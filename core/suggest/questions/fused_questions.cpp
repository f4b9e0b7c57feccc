// The order and the grouping of fused parts, which no shape shows.

#include "core/remap/rule_json.h"
#include "core/suggest/questions/seams.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// The layouts that some targets have and should have, where they are known.
struct Refit {
    std::vector<size_t> targets;
    /// Of tensors that the model has whole, and of those that it has in parts.
    std::array<std::vector<Fusion>, 2> present;
    std::array<std::vector<Fusion>, 2> wanted;
    size_t covered = 0;

    void add(Fusion from, Fusion to, bool isCut)
    {
        covered += isCut ? from.parts.size() : 1;
        present.at(isCut ? 1 : 0).push_back(std::move(from));
        wanted.at(isCut ? 1 : 0).push_back(std::move(to));
    }

    /// A fix for only some would close the question on a wrong result.
    bool isComplete() const { return covered == targets.size(); }

    /// One rule for each size of tensor, if they stay whole and only their groups change.
    std::optional<Rules> regroupings(const MatchedKeys& keys) const
    {
        std::map<std::string, std::vector<size_t>> byRule;
        for (size_t index = 0; index < targets.size(); ++index) {
            const Fusion& from = present[0][index];
            const Fusion& to = wanted[0][index];
            if (from.groups == to.groups) {
                return std::nullopt;
            }
            Shape ratios;
            std::ranges::transform(from.parts, std::back_inserter(ratios), &Fusion::Part::size);
            const Json rule{{"rule", "regroup"},
                            {"keys", "**"},
                            {"to", to.groups > 1 ? "grouped" : "plain"},
                            {"ratios", inLowestTerms(ratios)},
                            {"groups", from.groups * to.groups},
                            {"dim", from.dim}};
            byRule[inlineJson(rule)].push_back(targets[index]);
        }
        Rules all;
        for (auto& [rule, own] : byRule) {
            std::ranges::sort(own);
            std::ranges::move(keys.rulesOn(own, parseRule(parseJson(rule, {}))), std::back_inserter(all));
        }
        return all;
    }

    Rules rules(const MatchedKeys& keys) const
    {
        if (present[1].empty()) {
            if (auto rules = regroupings(keys)) {
                return *rules;
            }
        }
        Keys names = keys.keysInPlay();
        Rules all;
        for (const Rules& more : {splitting(present[0], names), joining(wanted[0], names), joining(present[1], names),
                                  splitting(wanted[1], names)}) {
            all.insert(all.end(), more.begin(), more.end());
        }
        return all;
    }
};

/// Returns the targets that it asked about.
std::set<size_t> askAboutOrder(MatchedKeys& keys, const std::vector<Seam>& seams)
{
    Refit refit;
    const Seam* example = nullptr;
    for (const Seam& seam : seams) {
        const std::vector<size_t> order = namedOrderOf(seam);
        if (std::ranges::is_sorted(order)) {
            continue;
        }
        example = example ? example : &seam;
        refit.targets.insert(refit.targets.end(), seam.targets.begin(), seam.targets.end());
        if (seam.fusion) {
            Fusion sorted = *seam.fusion;
            std::ranges::transform(order, sorted.parts.begin(),
                                   [&parts = seam.fusion->parts](size_t place) { return parts[place]; });
            refit.add(*seam.fusion, std::move(sorted), seam.isCut);
        }
    }
    if (example) {
        std::vector<Fix> fixes{leaving()};
        if (refit.isComplete()) {
            fixes.push_back({"Put them in the order of the name", refit.rules(keys)});
        }
        keys.ask(Cause::FusedOrder,
                 fmt::format("A rule {} '{}' as {}, but its name says {}", example->isCut ? "splits" : "joins",
                             example->wholeName, fmt::join(example->partNames, ", "),
                             fmt::join(partsNamedBy(example->wholeName), ", ")),
                 refit.targets, std::move(fixes));
    }
    return {refit.targets.begin(), refit.targets.end()};
}

/// Those that are fused on both sides, under names such as up_gate and gate_up.
void askAboutReorderedNames(MatchedKeys& keys)
{
    std::map<std::pair<Keys, Keys>, std::vector<size_t>> byOrders;
    for (const size_t index : keys.ported()) {
        const Target& target = keys.plan().targets[index];
        const Keys saved = partsNamedBy(moduleName(keys.savedKey(target)));
        const Keys wanted = partsNamedBy(moduleName(target.key));
        if (saved != wanted && std::ranges::is_permutation(saved, wanted) && !keys.isRearranged(target) &&
            !stageWith<op::SwapHalves>(target.stage)) {
            byOrders[{saved, wanted}].push_back(index);
        }
    }
    for (const auto& [orders, targets] : byOrders) {
        std::vector<Fix> fixes{leaving()};
        if (orders.first.size() == 2) {
            fixes.insert(fixes.begin(), {"Swap the halves", keys.rulesOn(targets, SwapHalves{})});
        }
        keys.ask(Cause::FusedOrder,
                 fmt::format("The checkpoint's name gives the fused parts as {}, but the model's as {}",
                             fmt::join(orders.first, ", "), fmt::join(orders.second, ", ")),
                 targets, std::move(fixes));
    }
}

/// Targets whose q, k and v may have to alternate head by head on one side only.
class Grouping {
public:
    Grouping(const MatchedKeys& keys, bool inCheckpoint) : m_keys(keys), m_inCheckpoint(inCheckpoint) {}

    const std::vector<size_t>& targets() const { return m_refit.targets; }

    void add(const std::vector<size_t>& targets, std::optional<Fusion> plain, bool isCut)
    {
        const auto counts = m_keys.headsAt(m_keys.plan().targets[targets[0]].key);
        if (counts && counts->keyValueHeads == 1) { // then the two layouts are one
            return;
        }
        m_refit.targets.insert(m_refit.targets.end(), targets.begin(), targets.end());
        if (!plain || plain->parts.size() != 3) {
            return;
        }
        Fusion grouped = *plain;
        grouped.groups = counts ? counts->keyValueHeads : guessedGroups(plain->parts[1].size);
        if (std::ranges::any_of(grouped.parts, [&](const auto& part) { return part.size % grouped.groups != 0; })) {
            grouped.groups = 1;
        }
        m_isGuess = m_isGuess || !counts || grouped.groups == 1;
        // A cut in the wrong places is undone as it was made, and then made in groups.
        const bool startsGrouped = m_inCheckpoint && !isCut;
        m_refit.add(startsGrouped ? grouped : *plain, startsGrouped ? *plain : grouped, isCut);
    }

    /// Adds the fix, if there is one, and returns whether it rests on a config.
    bool offerTo(std::vector<Fix>& fixes) const
    {
        if (m_refit.isComplete()) {
            fixes.push_back({.label = fmt::format("Regroup {} head by head{}", m_inCheckpoint ? "from" : "to",
                                                  m_isGuess ? "; check the groups and sizes, which are a guess" : ""),
                             .rules = m_refit.rules(m_keys),
                             .needsEditing = m_isGuess});
        }
        return m_refit.isComplete() && !m_isGuess;
    }

private:
    const MatchedKeys& m_keys;
    bool m_inCheckpoint;
    Refit m_refit;
    bool m_isGuess = false;
};

void askAboutUngroupedSeams(MatchedKeys& keys, const std::vector<Seam>& seams, const std::set<size_t>& misordered)
{
    const Names& interleaved = Lexicon::get().interleaved;
    for (const bool inCheckpoint : {true, false}) {
        Grouping grouping(keys, inCheckpoint);
        for (const Seam& seam : seams) {
            const Target& target = keys.plan().targets[seam.targets[0]];
            if (interleaved.contains(moduleName(keys.savedKey(target))) == inCheckpoint &&
                interleaved.contains(moduleName(target.key)) != inCheckpoint && !isRegrouped(target) &&
                !keys.hasRule(target, "regroup") && !misordered.contains(seam.targets[0])) {
                grouping.add(seam.targets, seam.fusion, seam.isCut);
            }
        }
        if (!grouping.targets().empty()) {
            std::vector<Fix> fixes{leaving()};
            grouping.offerTo(fixes);
            keys.ask(Cause::QkvLayout,
                     "Under this name q, k and v usually alternate head by head, but the rule has no groups",
                     grouping.targets(), std::move(fixes));
        }
    }
}

/// Those that are fused on both sides, under two names.
void askAboutRenamedFusions(MatchedKeys& keys)
{
    const Names& interleaved = Lexicon::get().interleaved;
    const FusedAttention fused(keys);
    // By whether the checkpoint's name, and the model's, says head by head.
    std::map<std::pair<bool, bool>, std::vector<size_t>> kinds;
    for (const size_t index : fused.targets()) {
        const Target& target = keys.plan().targets[index];
        const std::string_view saved = moduleName(keys.savedKey(target));
        if (saved != moduleName(target.key) && !keys.isRearranged(target)) {
            kinds[{interleaved.contains(saved), interleaved.contains(moduleName(target.key))}].push_back(index);
        }
    }
    for (const auto& [kind, targets] : kinds) {
        const bool namesDiffer = kind.first != kind.second;
        std::vector<Fix> fixes{leaving()};
        std::vector<size_t> asked;
        for (const bool inCheckpoint : namesDiffer ? std::vector{kind.first} : std::vector{true, false}) {
            Grouping grouping(keys, inCheckpoint);
            std::ranges::for_each(targets, [&](size_t index) { grouping.add({index}, fused.fusionOf(index), false); });
            if (grouping.offerTo(fixes) && namesDiffer) {
                std::ranges::reverse(fixes);
            }
            asked = grouping.targets();
        }
        if (!asked.empty()) {
            keys.ask(Cause::QkvLayout,
                     namesDiffer ? "One side's name for the fused q, k and v usually means that they alternate head by "
                                   "head, and the other's that they follow each other"
                                 : "In some codebases the fused q, k and v follow each other, and in others they "
                                   "alternate head by head; no shape shows which",
                     asked, std::move(fixes));
        }
    }
}

} // namespace

void askAboutFusions(MatchedKeys& keys)
{
    const std::vector<Seam> seams = seamsOf(keys);
    askAboutUngroupedSeams(keys, seams, askAboutOrder(keys, seams));
    askAboutReorderedNames(keys);
    askAboutRenamedFusions(keys);
}

} // namespace ckptscope::suggest
