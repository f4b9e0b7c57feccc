#include "core/suggest/pairing/pairing.h"

#include "core/io/error.h"
#include "core/remap/companions.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/outline/outline.h"

#include <algorithm>

namespace ckptscope::suggest {
namespace {

std::vector<size_t> unsetIn(const std::vector<bool>& flags)
{
    std::vector<size_t> indices;
    for (size_t i = 0; i < flags.size(); ++i) {
        if (!flags[i]) {
            indices.push_back(i);
        }
    }
    return indices;
}

template <typename Value>
void append(std::vector<Value>& to, const std::vector<Value>& more)
{
    to.insert(to.end(), more.begin(), more.end());
}

} // namespace

std::optional<Change> changeBetween(const Shape& from, const Shape& to)
{
    if (from == to) {
        return Change::None;
    }
    if (withoutOnes(from) == withoutOnes(to)) {
        return Change::Reshaped;
    }
    // A matrix, or a stack of them.
    const size_t rank = from.size();
    const bool isSwapped = (rank == 2 || rank == 3) && to.size() == rank && from[rank - 1] == to[rank - 2] &&
                           from[rank - 2] == to[rank - 1] && (rank == 2 || from[0] == to[0]);
    return isSwapped ? std::optional(Change::Transposed) : std::nullopt;
}

std::optional<Change> changeBetween(const Recipe& from, const Recipe& to)
{
    return to.admits(from.shape()) ? Change::None
           : to.hasShape()         ? changeBetween(from.shape(), to.shape())
                                   : std::nullopt;
}

std::optional<size_t> onlyDifference(const Shape& first, const Shape& second)
{
    const size_t dim = std::ranges::mismatch(first, second).in1 - first.begin();
    const auto after = static_cast<ptrdiff_t>(dim) + 1;
    return first.size() == second.size() && dim < first.size() &&
                   std::equal(first.begin() + after, first.end(), second.begin() + after)
               ? std::optional(dim)
               : std::nullopt;
}

Pairing::Pairing(const Plan& plan, std::stop_token stop)
    : m_plan(plan),
      m_stop(std::move(stop)),
      m_items(runRules(plan.rules, plan.checkpoint->weights(), &plan.model->weights(),
                       {plan.checkpoint.get(), plan.model.get()})
                  .items)
{
    for (size_t i = 0; i < m_items.size(); ++i) {
        m_itemsByKey.emplace(m_items[i].key, i);
    }
    for (size_t i = 0; i < targets().size(); ++i) {
        m_targetsByKey.emplace(targets()[i].key, i);
    }
    takeWhatIsPlaced();
}

const Recipe* Pairing::itemNamed(std::string_view key) const
{
    const auto found = m_itemsByKey.find(key);
    return found == m_itemsByKey.end() ? nullptr : m_items[found->second].tensor.get();
}

const Recipe* Pairing::targetNamed(std::string_view key) const
{
    const auto found = m_targetsByKey.find(key);
    return found == m_targetsByKey.end() ? nullptr : targets()[found->second].tensor.get();
}

void Pairing::takeWhatIsPlaced()
{
    m_targetOf.assign(m_items.size(), std::nullopt);
    m_itemOf.assign(targets().size(), std::nullopt);
    m_takenItems.assign(m_items.size(), false);
    m_takenTargets.assign(targets().size(), false);
    for (size_t i = 0; i < targets().size(); ++i) {
        const Target& target = m_plan.targets[i];
        m_takenTargets[i] =
            target.status != Status::ShapeMismatch && (target.status != Status::Missing || target.tensor);
    }
    for (size_t i = 0; i < m_items.size(); ++i) {
        const auto found = m_targetsByKey.find(m_items[i].key);
        if (found != m_targetsByKey.end() && m_takenTargets[found->second]) {
            m_takenItems[i] = true;
            if (m_plan.targets[found->second].status == Status::Matched) {
                m_targetOf[i] = found->second;
                m_itemOf[found->second] = i;
            }
        }
    }
    // What a scope map leaves under its old name is no longer looking for a place.
    std::vector<bool> loads(m_plan.sources.size());
    for (size_t i = 0; i < m_items.size(); ++i) {
        const Item& item = m_items[i];
        if (item.isCopy && m_takenItems[i] &&
            std::holds_alternative<ScopeMapRule>(m_plan.rules[item.rules.back()].action)) {
            std::ranges::for_each(item.sources, [&loads](size_t source) { loads[source] = true; });
        }
    }
    for (size_t i = 0; i < m_items.size(); ++i) {
        m_takenItems[i] = m_takenItems[i] || (m_items[i].sources.size() == 1 && loads[m_items[i].sources[0]]);
    }
}

const Outline& Pairing::targetOutline() const
{
    if (!m_targetOutline) {
        m_targetOutline = std::make_shared<Outline>(targets());
    }
    return *m_targetOutline;
}

Outline Pairing::sourceOutline() const
{
    std::vector<NamedTensor> entries;
    for (size_t i = 0; i < m_items.size(); ++i) {
        const Item& item = m_items[i];
        entries.push_back({item.key, isFreeItem(i) || targetOf(i) ? item.tensor : nullptr});
    }
    return Outline(std::move(entries));
}

std::optional<size_t> Pairing::ruleThatDrops(size_t target) const
{
    const auto isDrop = [](const Rule& rule) { return rule.enabled && std::holds_alternative<DropRule>(rule.action); };
    if (m_plan.targets[target].status != Status::Missing || std::ranges::none_of(m_plan.rules, isDrop)) {
        return std::nullopt;
    }
    if (!m_undropped) {
        Rules rules = m_plan.rules;
        for (Rule& rule : rules) {
            rule.enabled = rule.enabled && !isDrop(rule);
        }
        m_undropped = std::make_shared<Plan>(makePlan(m_plan.checkpoint, m_plan.model, std::move(rules)));
    }
    const Target& fed = m_undropped->targets[target];
    const auto dropped =
        std::ranges::find_if(fed.sources, [this](size_t source) { return m_plan.sources[source].dropped; });
    return fed.status == Status::Matched && dropped != fed.sources.end()
               ? std::optional(m_plan.sources[*dropped].rules[0])
               : std::nullopt;
}

void Pairing::checkStop() const
{
    if (m_stop.stop_requested()) {
        throw Cancelled();
    }
}

std::vector<size_t> Pairing::freeItems() const
{
    return unsetIn(m_takenItems);
}

std::vector<size_t> Pairing::freeTargets() const
{
    return unsetIn(m_takenTargets);
}

void Pairing::take(const Explanation& explanation)
{
    const auto mark = [this](const std::vector<size_t>& items, const std::vector<size_t>& targets) {
        std::ranges::for_each(items, [this](size_t item) { m_takenItems[item] = true; });
        std::ranges::for_each(targets, [this](size_t target) { m_takenTargets[target] = true; });
    };
    mark(explanation.items, explanation.targets);
    for (const Link& link : explanation.links()) {
        mark(link.items, link.targets);
        for (const size_t item : link.items) {
            m_targetOf[item] = m_targetOf[item].value_or(link.targets[0]);
        }
        for (const size_t target : link.targets) {
            m_itemOf[target] = link.items[0];
        }
    }
}

void Pairing::add(Explanation explanation)
{
    take(explanation);
    const auto same = std::find_if(m_explanations.begin() + static_cast<ptrdiff_t>(m_groupStart), m_explanations.end(),
                                   [&explanation](const Explanation& each) {
                                       return each.cause == explanation.cause && each.why == explanation.why &&
                                              each.options.size() == explanation.options.size();
                                   });
    if (same == m_explanations.end()) {
        m_explanations.push_back(std::move(explanation));
        return;
    }
    append(same->items, explanation.items);
    append(same->targets, explanation.targets);
    for (size_t i = 0; i < explanation.options.size(); ++i) {
        append(same->options[i].links, explanation.options[i].links);
        append(same->options[i].dropped, explanation.options[i].dropped);
        append(same->options[i].kept, explanation.options[i].kept);
    }
}

void Pairing::addLink(Cause cause, Confidence confidence, std::string why, Link link)
{
    const char* verb = link.isCopy                         ? "Copy"
                       : link.change == Change::Transposed ? "Transpose"
                       : link.change == Change::Reshaped   ? "Reshape"
                                                           : "Map";
    add({cause, confidence, std::move(why), {{{verb}, {std::move(link)}}}});
}

void Pairing::forgetFrom(size_t explanation)
{
    m_explanations.resize(explanation);
    m_groupStart = std::min(m_groupStart, explanation);
    takeWhatIsPlaced();
    std::ranges::for_each(m_explanations, [this](const Explanation& each) { take(each); });
}

std::vector<Link> Pairing::withdraw(const std::function<bool(const Link&)>& isMeant)
{
    std::vector<Link> withdrawn;
    std::vector<Explanation> remaining;
    for (Explanation& explanation : m_explanations) {
        const bool wasLinked = !explanation.links().empty();
        // Other answers may pair other keys, of which nothing is known, so they go by the model keys.
        std::set<size_t> targets;
        for (const Link& link : explanation.links()) {
            if (isMeant(link)) {
                withdrawn.push_back(link);
                targets.insert(link.targets.begin(), link.targets.end());
            }
        }
        for (Option& option : explanation.options) {
            std::erase_if(option.links, [&targets](const Link& link) { return targets.contains(link.targets[0]); });
        }
        if (!wasLinked || !explanation.links().empty()) {
            remaining.push_back(std::move(explanation));
        }
    }
    m_explanations = std::move(remaining);
    if (!withdrawn.empty()) {
        forgetFrom(m_explanations.size());
    }
    return withdrawn;
}

bool isStale(std::string_view key, const Recipe& tensor)
{
    const Shape& shape = tensor.shape();
    const bool isMask =
        key.ends_with(".bias") && shape.size() == 4 && shape[0] == 1 && shape[1] == 1 && shape[2] == shape[3];
    return isMask || Lexicon::get().stale.contains(lastSegment(key));
}

bool isAdapterTensor(const std::string& key)
{
    return adapterMarkOf(key).has_value();
}

Explanation dropping(Cause cause, Confidence confidence, std::string why, const std::vector<size_t>& items)
{
    return {cause, confidence, std::move(why), {{.fix = {"Drop"}, .dropped = items}}, items};
}

Explanation keeping(Cause cause, Confidence confidence, std::string why, const std::vector<size_t>& targets,
                    std::vector<size_t> items)
{
    return {
        cause,  confidence, std::move(why), {{.fix = {"Keep the model's values"}, .kept = targets}}, std::move(items),
        targets};
}

} // namespace ckptscope::suggest
