#include "core/remap/source_lanes.h"

#include "core/remap/companions.h"
#include "core/remap/sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace ckptscope::apply {

SourceLanes::SourceLanes(const Rules& rules, const std::vector<NamedTensor>& weights, WorkingSet& working)
    : m_rules(rules), m_working(working), m_context(working.context())
{
    std::map<std::string, size_t, std::less<>> byScope;
    for (size_t rule = 0; rule < rules.size(); ++rule) {
        if (const SourceRule* source = sourceRuleOf(rules[rule])) {
            byScope.emplace(source->scope(), rule + 1);
        }
    }
    if (byScope.empty()) {
        return;
    }
    m_lanes.resize(weights.size());
    for (Item& item : std::exchange(working.items(), {})) {
        const auto found = byScope.find(std::string_view(item.key).substr(0, item.key.find('.')));
        const size_t lane = m_lanes[item.sources[0]] = found == byScope.end() ? 0 : found->second;
        (lane == 0 ? working.items() : m_waiting[lane]).push_back(std::move(item));
    }
}

size_t SourceLanes::laneOf(const Item& item) const
{
    // What an adapter brings belongs to the source that it was merged into.
    return item.sources.empty() ? laneNamed(m_rules[item.rules[0]].source, item.rules[0]).value_or(0)
                                : m_lanes[item.sources[0]];
}

std::optional<size_t> SourceLanes::laneNamed(const std::string& name, size_t rule) const
{
    for (size_t above = 0; above < rule; ++above) {
        if (const SourceRule* source = sourceRuleOf(m_rules[above]); source && source->name == name) {
            return above + 1;
        }
    }
    return std::nullopt;
}

const Checkpoint* SourceLanes::checkpointOf(size_t lane) const
{
    if (lane == 0 || !m_context.checkpoint) {
        return m_context.checkpoint;
    }
    const std::vector<AddedSource>& added = m_context.checkpoint->added();
    const auto found = std::ranges::find(added, sourceRuleOf(m_rules[lane - 1])->scope(), &AddedSource::scope);
    return found == added.end() ? nullptr : found->checkpoint.get();
}

void SourceLanes::run(size_t rule, const std::function<void()>& work)
{
    const std::string& name = m_rules[rule].source;
    if (!name.empty()) {
        const auto lane = laneNamed(name, rule);
        return lane ? runInLane(*lane, work) : m_working.block(fmt::format("no source above it is called '{}'", name));
    }
    if (sourceRuleOf(m_rules[rule])) {
        bringIn(rule);
    } else if (!m_lanes.empty() && changesTensors(m_rules[rule])) {
        letLaterOnesWin();
        // One source's config says nothing about another's weights.
        std::set<size_t> lanes;
        std::ranges::for_each(m_working.items(), [&](const Item& item) { lanes.insert(laneOf(item)); });
        const Checkpoint* first = lanes.empty() ? nullptr : checkpointOf(*lanes.begin());
        const bool isOneFile = first && std::ranges::all_of(lanes, [&](size_t lane) {
                                   return checkpointOf(lane) && &checkpointOf(lane)->contents() == &first->contents();
                               });
        m_working.setContext({isOneFile ? first : nullptr, m_context.model});
    }
    work();
    m_working.setContext(m_context);
}

void SourceLanes::bringIn(size_t rule)
{
    const std::string& name = sourceRuleOf(m_rules[rule])->name;
    if (laneNamed(name, rule)) {
        return m_working.block(fmt::format("another source is called '{}' too", name));
    }
    for (Item& item : std::exchange(m_waiting[rule + 1], {})) {
        if (m_context.checkpoint && !m_context.checkpoint->sourceOf(item.sources[0])) {
            m_working.block(
                fmt::format("the checkpoint itself has the key '{}'; give the source another name", item.key));
        }
        m_working.add(std::move(item));
    }
}

void SourceLanes::runInLane(size_t lane, const std::function<void()>& work)
{
    std::vector<Item> others;
    for (Item& item : std::exchange(m_working.items(), {})) {
        (laneOf(item) == lane ? m_working.items() : others).push_back(std::move(item));
    }
    m_working.setContext({checkpointOf(lane), m_context.model});
    work();
    m_working.setContext(m_context);
    std::ranges::move(m_working.items(), std::back_inserter(others));
    m_working.items() = std::move(others);
}

std::vector<size_t> SourceLanes::winnersOver(const std::vector<Item>& items) const
{
    std::unordered_map<std::string_view, size_t> lastLanes;
    std::map<size_t, std::vector<size_t>> byLane;
    for (size_t index = 0; index < items.size(); ++index) {
        const size_t lane = laneOf(items[index]);
        lastLanes[items[index].key] = std::max(lastLanes[items[index].key], lane);
        byLane[lane].push_back(index);
    }
    std::vector<size_t> winners(items.size());
    for (const auto& [lane, indices] : byLane) {
        std::vector<NamedTensor> own;
        std::ranges::transform(indices, std::back_inserter(own),
                               [&items](size_t index) { return NamedTensor{items[index].key, items[index].tensor}; });
        const Companions companions(own);
        for (size_t each = 0; each < own.size(); ++each) {
            // A scale goes with its weight, or it would scale the winner.
            const Companion* companion = companions.at(each);
            const bool goesAlong = companion && companion->weight && companion->kind != CompanionKind::Adapter;
            const size_t last =
                std::max(lastLanes[own[each].key], goesAlong ? lastLanes[own[*companion->weight].key] : 0);
            winners[indices[each]] = last > lane ? last : 0;
        }
    }
    return winners;
}

void SourceLanes::followTies(std::vector<size_t>& winners)
{
    std::vector<Item>& items = m_working.items();
    std::unordered_map<std::string, size_t> staying;
    std::unordered_map<const Recipe*, size_t> overridden;
    for (size_t index = 0; index < items.size(); ++index) {
        winners[index] > 0 ? void(overridden.emplace(items[index].tensor.get(), index))
                           : void(staying[items[index].key] = index);
    }
    for (size_t index = 0, count = items.size(); index < count; ++index) {
        const auto twin = overridden.find(items[index].tensor.get());
        if (winners[index] > 0 || twin == overridden.end() || laneOf(items[index]) != laneOf(items[twin->second]) ||
            !staying.contains(items[twin->second].key)) {
            continue;
        }
        const Tensor expected = m_working.expected(items[index].key);
        if (expected && expected != m_working.expected(items[twin->second].key)) { // the model keeps them apart
            continue;
        }
        const size_t rule = winners[twin->second] - 1;
        Item alias = items[staying[items[twin->second].key]];
        alias.stage = chained({Stage::Kind::Rule, items[index].key, alias.tensor, rule, nullptr, {stageOf(alias)}});
        alias.key = items[index].key;
        alias.isCopy = true;
        winners[index] = rule + 1;
        items.push_back(std::move(alias));
    }
    winners.resize(items.size());
}

void SourceLanes::letLaterOnesWin()
{
    if (m_lanes.empty()) {
        return;
    }
    std::vector<Item>& items = m_working.items();
    std::vector<size_t> winners = winnersOver(items);
    followTies(winners);
    // A key keeps the place where it first came.
    std::unordered_map<std::string, size_t> places;
    std::vector<Item> rest;
    for (size_t index = 0; index < items.size(); ++index) {
        places.emplace(items[index].key, index);
        winners[index] > 0 ? m_working.noteOverridden(items[index], winners[index] - 1)
                           : rest.push_back(std::move(items[index]));
    }
    if (rest.size() < items.size()) {
        std::ranges::stable_sort(rest, {}, [&places](const Item& item) { return places[item.key]; });
    }
    items = std::move(rest);
}

} // namespace ckptscope::apply
