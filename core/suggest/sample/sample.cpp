#include "core/suggest/sample/sample.h"

#include "core/remap/lean_plan.h"
#include "core/suggest/outline/key_order.h"

#include <algorithm>
#include <charconv>

namespace ckptscope::suggest {
namespace {

/// Copies a tree without some of the weights, which come in the order of the tree.
class TreeThinner {
public:
    TreeThinner(const Checkpoint& whole, std::function<bool(size_t)> isKept)
        : m_weights(whole.weights()), m_root(findNode(whole.contents().tree, whole.root())), m_isKept(std::move(isKept))
    {
    }

    Node copyOf(const Node& node, bool isInRoot = false)
    {
        isInRoot = isInRoot || &node == m_root;
        Node copy{node.name, node.kind, node.text, node.tensor, {}, node.nameKind, node.load};
        for (const Node& child : node.children) {
            const bool isWeight = isInRoot && m_next < m_weights.size() && child.tensor == m_weights[m_next].tensor;
            if (!isWeight || m_isKept(m_next++)) {
                copy.children.push_back(copyOf(child, isInRoot));
            }
        }
        return copy;
    }

private:
    const std::vector<NamedTensor>& m_weights;
    const Node* m_root;
    std::function<bool(size_t)> m_isKept;
    size_t m_next = 0;
};

/// Whether two names are the same, but for one segment that has each one's own number.
bool differInNumberOnly(std::string_view first, size_t firstNumber, std::string_view second, size_t secondNumber)
{
    const size_t start = scopeWithDot(first.substr(0, std::ranges::mismatch(first, second).in1 - first.begin())).size();
    const auto restAfter = [start](std::string_view name, size_t number) {
        size_t found = 0;
        const auto [end, failure] = std::from_chars(name.data() + start, name.data() + name.size(), found);
        return failure == std::errc() && found == number ? std::optional(name.substr(end - name.data())) : std::nullopt;
    };
    const auto rest = restAfter(first, firstNumber);
    return rest && rest == restAfter(second, secondNumber);
}

/// Of the names that the rules leave, which are those that get paired.
bool leavesDeclaredOrder(const Plan& plan)
{
    std::vector<std::string_view> keys;
    for (const SourceFate& fate : plan.sources) {
        if (fate.finalKey) {
            keys.emplace_back(*fate.finalKey);
        }
    }
    return isDeclaredOrder(keys);
}

} // namespace

SampledSide::SampledSide(const Checkpoint& whole, const LongLists& lists, size_t members)
    : m_lists(lists), m_standIns(whole.weights().size())
{
    const std::vector<NamedTensor>& weights = whole.weights();
    const auto isKept = [&](size_t weight) { return lists.memberOf(weight).value_or(0) < members; };
    int64_t leftOut = 0;
    for (size_t weight = 0; weight < weights.size(); ++weight) {
        if (isKept(weight)) {
            m_standIns[weight] = m_inWhole.size();
            m_inWhole.push_back(weight);
        } else {
            leftOut += weights[weight].tensor->count();
        }
    }
    for (size_t weight = 0; weight < weights.size(); ++weight) {
        m_standIns[weight] = m_standIns[isKept(weight) ? weight : lists.inMember(weight, 0)];
    }

    const Contents& all = whole.contents();
    Node tree = TreeThinner(whole, isKept).copyOf(all.tree);
    for (const size_t weight : all.lacksWeights ? std::span(m_inWhole) : std::span<size_t>()) {
        tree.children.push_back(tensorNode(weights[weight].key, weights[weight].tensor));
    }
    auto sample = std::make_shared<const Checkpoint>(std::make_shared<Contents>(Contents{.path = all.path,
                                                                                         .format = all.format,
                                                                                         .tree = std::move(tree),
                                                                                         .files = all.files,
                                                                                         .folder = all.folder,
                                                                                         .weightsRoot = whole.root(),
                                                                                         .formatId = all.formatId,
                                                                                         .config = all.config}),
                                                     std::nullopt);
    const auto isSame = [&](const NamedTensor& own, size_t weight) { return own.key == weights[weight].key; };
    // Tied weights count once, so the sum is off if one that is left out has a tie.
    if (std::ranges::equal(sample->weights(), m_inWhole, isSame) &&
        sample->parameters() + leftOut == whole.parameters()) {
        m_checkpoint = std::move(sample);
    }
}

std::optional<std::vector<size_t>> SampledSide::widened(const std::vector<size_t>& sampled) const
{
    std::vector<bool> isChosen(m_inWhole.size());
    std::ranges::for_each(sampled, [&isChosen](size_t weight) { isChosen[weight] = true; });
    for (size_t weight = 0; weight < isChosen.size(); ++weight) {
        if (isChosen[weight] != isChosen[standIn(m_lists.inMember(inWhole(weight), 0))]) {
            return std::nullopt;
        }
    }
    std::vector<size_t> all;
    for (size_t weight = 0; weight < m_standIns.size(); ++weight) {
        if (isChosen[standIn(weight)]) {
            all.push_back(weight);
        }
    }
    return all;
}

Sample::Sample(const Plan& whole, const LongLists& sources, const LongLists& targets, size_t members)
    : m_whole(whole), m_sources(*whole.checkpoint, sources, members), m_targets(*whole.model, targets, members)
{
    if (m_sources.checkpoint() && m_targets.checkpoint()) {
        m_plan = makeLeanPlan(m_sources.checkpoint(), m_targets.checkpoint(), whole.rules);
        m_isFaithful = mirrors(m_plan, whole);
    }
}

bool Sample::hasOrderOfWhole() const
{
    const auto keepsOrder = [](const Checkpoint& sample, const Checkpoint& whole) {
        return isDeclaredOrder(sample.weights(), &NamedTensor::key) ==
               isDeclaredOrder(whole.weights(), &NamedTensor::key);
    };
    return keepsOrder(*m_plan.checkpoint, *m_whole.checkpoint) && keepsOrder(*m_plan.model, *m_whole.model) &&
           leavesDeclaredOrder(m_plan) == leavesDeclaredOrder(m_whole);
}

bool Sample::staysFaithful(const Rules& rules) const
{
    return mirrors(makeLeanPlan(m_plan.checkpoint, m_plan.model, rules),
                   makeLeanPlan(m_whole.checkpoint, m_whole.model, rules));
}

bool Sample::mirrors(const Plan& sample, const Plan& whole) const
{
    if (!whole.checkpoint->added().empty() ||
        !std::ranges::equal(sample.outcomes, whole.outcomes, {}, &RuleOutcome::problem, &RuleOutcome::problem)) {
        return false;
    }
    for (size_t index = 0; index < whole.targets.size(); ++index) {
        const Target& own = whole.targets[index];
        const size_t standIn = m_targets.standIn(index);
        const Target& other = sample.targets[standIn];
        if (own.status != other.status || own.rules != other.rules || own.reason != other.reason ||
            own.sources != sourcesIn(m_targets.lists().memberOf(index).value_or(0), other.sources, standIn)) {
            return false;
        }
    }
    for (size_t index = 0; index < whole.sources.size(); ++index) {
        const SourceFate& own = whole.sources[index];
        const SourceFate& other = sample.sources[m_sources.standIn(index)];
        const size_t standIn = m_sources.inWhole(m_sources.standIn(index));
        const bool isNamedAlike =
            standIn == index || !own.finalKey || !other.finalKey
                ? own.finalKey == other.finalKey
                : differInNumberOnly(*own.finalKey, *m_sources.lists().memberOf(index), *other.finalKey, 0);
        if (own.status != other.status || own.rules != other.rules || own.folded != other.folded || !isNamedAlike) {
            return false;
        }
    }
    return true;
}

std::optional<std::vector<size_t>> Sample::sourcesIn(size_t member, std::vector<size_t> sources, size_t target) const
{
    for (size_t& source : sources) {
        source = m_sources.inWhole(source);
        if (m_sources.lists().memberOf(source) != m_targets.lists().memberOf(m_targets.inWhole(target))) {
            return std::nullopt;
        }
        source = m_sources.lists().inMember(source, member);
    }
    return sources;
}

std::optional<Finding> Sample::widened(Finding finding) const
{
    std::vector<size_t> paired;
    std::vector<const std::vector<size_t>*> sourcesOf(m_plan.targets.size());
    for (const auto& [target, sources] : finding.pairs) {
        paired.push_back(target);
        sourcesOf[target] = &sources;
    }
    auto targets = m_targets.widened(finding.targets);
    auto sources = m_sources.widened(finding.sources);
    const auto allPaired = m_targets.widened(paired);
    if (!targets || !sources || !allPaired) {
        return std::nullopt;
    }
    decltype(finding.pairs) pairs;
    for (const size_t target : *allPaired) {
        const size_t member = m_targets.lists().memberOf(target).value_or(0);
        const size_t own = m_targets.standIn(target);
        const size_t first = m_targets.standIn(m_targets.lists().inMember(target, 0));
        auto fed = sourcesIn(member, *sourcesOf[own], own);
        if (!fed || (own != first && fed != sourcesIn(member, *sourcesOf[first], first))) {
            return std::nullopt;
        }
        pairs.emplace_back(target, std::move(*fed));
    }
    finding.targets = std::move(*targets);
    finding.sources = std::move(*sources);
    finding.pairs = std::move(pairs);
    return finding;
}

} // namespace ckptscope::suggest
