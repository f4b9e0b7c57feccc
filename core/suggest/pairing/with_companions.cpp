// A weight and its companions go to the model together, or not at all.

#include "core/remap/rules/reparametrized.h"
#include "core/suggest/outline/bare_key.h"
#include "core/suggest/outline/kinship.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/pairing/fold_offers.h"
#include "core/suggest/pairing/steps.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

Explanation leadOn(const Kin& kin, bool isSaved)
{
    if (kin.kind == CompanionKind::Reparametrization) {
        return {Cause::Spelling, Confidence::None,
                fmt::format("The {} computes these weights from several tensors, by {}, and none of those is the "
                            "weight; {} that in PyTorch and save again",
                            isSaved ? "checkpoint" : "model", kin.scheme, isSaved ? "remove" : "apply")};
    }
    const char* part = kin.kind == CompanionKind::Adapter ? "an adapter" : "a quantized weight";
    return {Cause::Companions, Confidence::None,
            isSaved ? fmt::format("These belong to {} ({}), and the model has no place for all of it; {} it where it "
                                  "was made, and save again",
                                  part, kin.scheme, kin.kind == CompanionKind::Adapter ? "merge" : "dequantize")
                    : fmt::format("In the model these make {} ({}), and the checkpoint does not have all of it; load "
                                  "into the plain model first",
                                  part, kin.scheme)};
}

class KinKeeper {
public:
    explicit KinKeeper(Pairing& pairing)
        : m_pairing(pairing),
          m_items(pairing.items()),
          m_targets(pairing.targets()),
          m_saved(pairing.plan().checkpoint->weights())
    {
    }

    void run()
    {
        if (m_items.all().empty() && m_targets.all().empty() && m_saved.all().empty()) {
            return;
        }
        std::vector<Link> withdrawn;
        for (size_t before = 1; before != withdrawn.size();) {
            before = withdrawn.size();
            std::ranges::move(m_pairing.withdraw([this](const Link& link) { return reasonAgainst(link).has_value(); }),
                              std::back_inserter(withdrawn));
        }
        for (const Link& link : withdrawn) {
            if (const auto reason = reasonAgainst(link)) {
                explain(*reason->first, reason->second, link.items, link.targets);
            }
        }
        explainUnpaired();
    }

private:
    /// Some kin, and whether it is the checkpoint's.
    using Reason = std::pair<const Kin*, bool>;

    /// What a direction was saved as still holds after a rule has dropped its gain.
    const Kin* savedKinOf(size_t item) const
    {
        const std::vector<size_t>& sources = m_pairing.items()[item].sources;
        const Kin* kin = sources.size() == 1 ? m_saved.of(sources[0]) : nullptr;
        return kin && kin->kind == CompanionKind::Reparametrization ? kin : nullptr;
    }

    bool playOnePart(size_t item, const Kin* from, size_t target, const Kin* to) const
    {
        const auto isCodes = [](const Kin* kin, size_t index) {
            return !kin || (kin->kind == CompanionKind::Quantization && kin->weight == index);
        };
        if (isCodes(from, item) && isCodes(to, target)) {
            return true;
        }
        const std::string& key = m_pairing.items()[item].key;
        const std::string& wanted = m_pairing.targets()[target].key;
        if (from && to && from->kind != CompanionKind::Quantization) {
            return from->kind == to->kind && (from->kind == CompanionKind::Adapter ||
                                              lastSegment(bareKeyOf(key).key) == lastSegment(bareKeyOf(wanted).key));
        }
        // A pasted error gives no types, by which scales are known.
        return (from && to && to->kind == from->kind && !isCodes(from, item) && !isCodes(to, target)) ||
               (lastSegment(key) == lastSegment(wanted) && Lexicon::get().roleOf(lastSegment(key)) != "weight") ||
               bareKeyOf(key).key == bareKeyOf(wanted).key;
    }

    std::optional<Reason> reasonAgainst(const Link& link) const
    {
        for (size_t i = 0; i < std::max(link.items.size(), link.targets.size()); ++i) {
            const size_t item = link.items[std::min(i, link.items.size() - 1)];
            const size_t target = link.targets[std::min(i, link.targets.size() - 1)];
            const Kin* from = m_items.of(item);
            const Kin* to = m_targets.of(target);
            if (from &&
                std::ranges::any_of(from->members, [this](size_t each) { return m_pairing.isFreeItem(each); })) {
                return Reason(from, true);
            }
            if (to && to->kind != CompanionKind::Adapter &&
                std::ranges::any_of(to->members, [this](size_t each) { return m_pairing.isFreeTarget(each); })) {
                return Reason(to, false);
            }
            from = from ? from : savedKinOf(item);
            if (!playOnePart(item, from, target, to)) {
                return from ? Reason(from, true) : Reason(to, false);
            }
        }
        return std::nullopt;
    }

    void explain(const Kin& kin, bool isSaved, const std::vector<size_t>& items, const std::vector<size_t>& targets)
    {
        Explanation explanation = leadOn(kin, isSaved);
        for (const size_t item : items) {
            const Kin* own = m_items.of(item);
            std::ranges::copy(own ? own->members : std::vector{item}, std::back_inserter(explanation.items));
        }
        for (const size_t target : targets) {
            const Kin* own = m_targets.of(target);
            std::ranges::copy(own ? own->members : std::vector{target}, std::back_inserter(explanation.targets));
        }
        if (kin.kind != CompanionKind::Reparametrization || !m_folds.note(kin, isSaved, explanation)) {
            m_explanations.push_back(std::move(explanation));
        }
    }

    /// The free keys of one side that are no one's kin, by their module.
    template <typename Named>
    static std::multimap<std::string, size_t> plainByModule(const std::vector<Named>& tensors, const Kinship& kinship,
                                                            const std::vector<size_t>& free)
    {
        std::multimap<std::string, size_t> plain;
        for (const size_t index : free) {
            if (!kinship.of(index) && !tensors[index].key.ends_with("bias")) {
                plain.emplace(bareModuleOf(tensors[index].key), index);
            }
        }
        return plain;
    }

    /// Those in the kin's module, or else those with the shape of its weight.
    template <typename Named>
    static std::vector<size_t> counterpartsOf(const Kin& kin, const Recipe& weight, const std::vector<Named>& tensors,
                                              const std::multimap<std::string, size_t>& plain)
    {
        std::vector<size_t> found;
        const auto [first, end] = plain.equal_range(kin.module);
        std::transform(first, end, std::back_inserter(found), [](const auto& each) { return each.second; });
        const auto alike = first != end ? plain.end() : std::ranges::find_if(plain, [&](const auto& each) {
            return weight.shape().size() > 1 && tensors[each.second].tensor->shape() == weight.shape();
        });
        return alike == plain.end() ? found : std::vector{alike->second};
    }

    /// Kin of a module that the other side lacks altogether is left over like any other key.
    void explainUnpaired()
    {
        auto items = plainByModule(m_pairing.items(), m_items, m_pairing.freeItems());
        auto targets = plainByModule(m_pairing.targets(), m_targets, m_pairing.freeTargets());
        const auto useUp = [](auto& plain, const auto& tensors, const std::vector<size_t>& used) {
            std::ranges::for_each(used, [&](size_t index) { plain.erase(bareModuleOf(tensors[index].key)); });
        };
        for (const Kin& kin : m_items.all()) {
            std::vector<size_t> free = kin.members;
            std::erase_if(free, [this](size_t item) { return !m_pairing.isFreeItem(item); });
            if (free.empty() || !kin.weight) {
                continue;
            }
            const bool loads = m_pairing.targetOf(*kin.weight).has_value();
            const auto wanted =
                loads ? std::vector<size_t>()
                      : counterpartsOf(kin, *m_pairing.items()[*kin.weight].tensor, m_pairing.targets(), targets);
            // A pruned bias has no module of its own to be found by.
            const bool isBias = kin.kind == CompanionKind::Reparametrization &&
                                computedWeightOf(m_pairing.items()[*kin.weight].key).ends_with("bias");
            if (isBias) {
                explain(kin, true, free, {});
            } else if (loads || !wanted.empty()) {
                explain(kin, true, free, wanted);
                useUp(targets, m_pairing.targets(), wanted);
            }
        }
        for (const Kin& kin : m_targets.all()) {
            if (kin.kind != CompanionKind::Adapter && kin.weight && m_pairing.isFreeTarget(*kin.weight)) {
                const auto saved =
                    counterpartsOf(kin, *m_pairing.targets()[*kin.weight].tensor, m_pairing.items(), items);
                if (!saved.empty()) {
                    explain(kin, false, saved, kin.members);
                    useUp(items, m_pairing.items(), saved);
                }
            }
        }
        std::ranges::move(m_folds.explanations(), std::back_inserter(m_explanations));
        for (Explanation& explanation : m_explanations) {
            std::erase_if(explanation.items, [this](size_t item) { return !m_pairing.isFreeItem(item); });
            std::erase_if(explanation.targets, [this](size_t target) { return !m_pairing.isFreeTarget(target); });
            if (!explanation.items.empty() || !explanation.targets.empty()) {
                m_pairing.add(std::move(explanation));
            }
        }
    }

    Pairing& m_pairing;
    Kinship m_items;
    Kinship m_targets;
    Kinship m_saved;
    FoldOffers m_folds{m_pairing, m_items, m_saved};
    /// They are added last, since a key that an explanation has taken no longer shows that its kin is incomplete.
    std::vector<Explanation> m_explanations;
};

} // namespace

void keepCompanionsTogether(Pairing& pairing)
{
    KinKeeper(pairing).run();
}

} // namespace ckptscope::suggest
