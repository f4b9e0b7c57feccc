#include "core/suggest/fixes/rule_writer.h"

#include "core/remap/pointing/generalise.h"
#include "core/suggest/fixes/regroup_writer.h"
#include "core/suggest/fixes/renames.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ckptscope::suggest {
namespace {

using Need = Renaming::Need;

/// Keys that need a transform, by the transform.
class Transforms {
public:
    void add(const Link& link, const std::string& key, const Recipe& tensor)
    {
        if (link.change == Change::None) {
            return;
        }
        const Transform transform = link.change == Change::Reshaped ? Transform(Reshape{})
                                    : link.change == Change::Resized
                                        ? Transform(Resize{.padding = link.padding})
                                        : Transform(tensor.shape().size() == 3 ? Transpose{{1, 2}} : Transpose{});
        const auto same = std::ranges::find(m_keys, transform, &std::pair<Transform, Keys>::first);
        (same == m_keys.end() ? m_keys.emplace_back(transform, Keys()) : *same).second.push_back(key);
    }

    void writeTo(Rules& rules, const Keys& names) const
    {
        for (const auto& [transform, keys] : m_keys) {
            const std::unordered_set<std::string_view> wanted(keys.begin(), keys.end());
            Keys others;
            std::ranges::copy_if(names, std::back_inserter(others),
                                 [&wanted](const std::string& name) { return !wanted.contains(name); });
            std::ranges::move(rulesFor({TransformRule{.transform = transform}}, keys, others),
                              std::back_inserter(rules));
        }
    }

private:
    std::vector<std::pair<Transform, Keys>> m_keys;
};

Rule copyRule(const std::string& from, const std::string& to, const Keys& names)
{
    const auto isSibling = [&from](const std::string& name) {
        return name != from && isWithin(name, parentPath(from));
    };
    const bool byModule =
        lastSegment(from) == lastSegment(to) && !parentPath(from).empty() && std::ranges::none_of(names, isSibling);
    return {MapRule{.from = exactPattern(byModule ? parentPath(from) : from, !byModule),
                    .to = escapePattern(byModule ? parentPath(to) : to),
                    .copy = true}};
}

} // namespace

RuleWriter::RuleWriter(const Pairing& pairing) : m_pairing(&pairing)
{
    std::ranges::transform(pairing.items(), std::back_inserter(m_names), &Item::key);
}

Rules RuleWriter::write(const std::vector<Link>& links)
{
    ModelKeys modelKeys;
    for (const NamedTensor& target : m_pairing->targets()) {
        modelKeys.emplace(target.key, target.tensor.get());
    }
    std::vector<Renaming> keys;
    for (size_t item = 0; item < m_names.size(); ++item) {
        const Tensor& tensor = m_pairing->items()[item].tensor;
        const bool isPlaced = modelKeys.contains(m_names[item]) && modelKeys[m_names[item]]->admits(tensor->shape());
        keys.push_back({m_names[item], isPlaced ? m_names[item] : "", isPlaced ? Need::Either : Need::Stay, tensor});
    }
    for (const std::string& key : m_made) {
        keys.push_back({key, key, Need::Either});
    }
    const auto aim = [&](const Link& link, Need need) {
        const Keys goals = link.isSimple() ? Keys{m_pairing->targets()[link.targets[0]].key}
                                           : RegroupSteps(link, *m_pairing, modelKeys).goals;
        for (size_t i = 0; i < goals.size() && !link.isCopy && !m_names[link.items[i]].empty(); ++i) {
            const bool loads = link.isSimple() && link.change == Change::None;
            keys[link.items[i]].goal = goals[i];
            keys[link.items[i]].need = need == Need::Later && !loads ? Need::Either : need;
        }
    };
    std::unordered_set<size_t> fed;
    for (const Link& link : links) {
        fed.insert(link.targets.begin(), link.targets.end());
    }
    for (const Explanation& explanation : m_pairing->explanations()) {
        for (const Link& link : explanation.links()) {
            if (!fed.contains(link.targets[0])) {
                aim(link, explanation.confidence == Confidence::Certain ? Need::Either : Need::Later);
            }
        }
    }
    std::ranges::for_each(links, [&](const Link& link) { aim(link, Need::Now); });
    Rules rules = writeRenames(keys, modelKeys, [this] { m_pairing->checkStop(); });

    Keys names;
    std::ranges::transform(keys, std::back_inserter(names), &Renaming::name);
    std::copy_n(names.begin(), m_names.size(), m_names.begin());
    Transforms before;
    Transforms after;
    std::array<std::vector<Regroup>, 2> rounds;
    for (const Link& link : links) {
        const Recipe& whole = link.items.size() == 1 ? *m_pairing->items()[link.items[0]].tensor
                                                     : *m_pairing->targets()[link.targets[0]].tensor;
        if (link.isSimple()) {
            after.add(link, m_pairing->targets()[link.targets[0]].key, whole);
            continue;
        }
        const RegroupSteps regrouping(link, *m_pairing, modelKeys);
        (regrouping.splits() ? before : after).add(link, regrouping.whole(), whole);
        const std::vector<Regroup> steps = regrouping.steps();
        for (size_t i = 0; i < steps.size(); ++i) {
            rounds[(regrouping.splits() ? i > 0 : i > 0 && i + 1 == steps.size()) ? 1 : 0].push_back(steps[i]);
        }
        std::ranges::for_each(link.items, [this](size_t item) { m_names[item].clear(); });
        std::ranges::for_each(link.targets,
                              [this](size_t target) { m_made.push_back(m_pairing->targets()[target].key); });
    }
    before.writeTo(rules, names);
    for (std::vector<Regroup>& round : rounds) {
        std::ranges::move(writeRegroups(std::move(round), names), std::back_inserter(rules));
    }
    after.writeTo(rules, names);
    for (const Link& link : links) {
        if (const std::string& target = m_pairing->targets()[link.targets[0]].key; link.isCopy) {
            const std::string& source = m_names[link.items[0]];
            rules.push_back(copyRule(source.empty() ? m_pairing->targets()[link.original].key : source, target, names));
            names.push_back(m_made.emplace_back(target));
        }
    }
    return rules;
}

Rules RuleWriter::drop(const std::vector<size_t>& items)
{
    const std::unordered_set<size_t> chosen(items.begin(), items.end());
    Keys wanted;
    Keys others = m_made;
    for (size_t item = 0; item < m_names.size(); ++item) {
        if (!m_names[item].empty()) {
            chosen.contains(item) ? wanted.push_back(std::exchange(m_names[item], {}))
                                  : others.push_back(m_names[item]);
        }
    }
    return rulesFor({DropRule{}}, wanted, others);
}

Rules RuleWriter::keep(const std::vector<size_t>& targets) const
{
    const std::unordered_set<size_t> chosen(targets.begin(), targets.end());
    Keys wanted;
    Keys others;
    for (size_t target = 0; target < m_pairing->targets().size(); ++target) {
        (chosen.contains(target) ? wanted : others).push_back(m_pairing->targets()[target].key);
    }
    return rulesFor({KeepRule{}}, wanted, others);
}

} // namespace ckptscope::suggest
