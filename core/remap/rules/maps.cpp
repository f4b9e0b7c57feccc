// Map rules that follow one another. They are most rules and touch most keys, so each key goes through them all at
// once, and keys go in parallel.

#include "core/remap/rules/maps.h"

#include "core/io/parallel.h"
#include "core/remap/pattern/last_numbers.h"
#include "core/remap/pattern/segment_bits.h"

#include <algorithm>
#include <utility>

namespace ckptscope::apply {
namespace {

struct Step {
    size_t rule;
    std::unique_ptr<const Pattern> pattern;
    MapBits bits;
};

void runOn(Item& item, const std::vector<Step>& steps, std::vector<RuleOutcome>& outcomes, bool makesStages)
{
    thread_local std::vector<size_t> acted; // kept, to save an allocation for each key
    // The name so far, unless the item already has it.
    std::optional<std::string> key;
    size_t firstMap = 0;
    const auto settle = [&] {
        if (key && makesStages) {
            item.stage =
                chained({Stage::Kind::Rule, *key, item.tensor, acted.back(), nullptr, {stageOf(item)}, firstMap});
        }
        if (key) {
            item.key = *std::exchange(key, std::nullopt);
        }
    };
    acted.clear();
    uint64_t bits = segmentBits(item.key);
    for (size_t i = 0; i < steps.size(); ++i) {
        if (!steps[i].bits.mayMatch(bits)) {
            continue;
        }
        const std::string& current = key ? *key : item.key;
        auto next = rewritten(*steps[i].pattern, current, outcomes[i]);
        if (!next || *next == current) {
            continue;
        }
        // An example shows the work of one rule alone.
        const bool isExample = makesStages && outcomes[i].examples.size() < mostExamples;
        if (isExample) {
            settle();
        }
        firstMap = key ? firstMap : steps[i].rule;
        key = std::move(next);
        bits |= steps[i].bits.added;
        acted.push_back(steps[i].rule);
        ++outcomes[i].hits;
        if (isExample) {
            settle();
            outcomes[i].examples.push_back(item.stage);
        }
    }
    settle();
    item.rules.insert(item.rules.end(), acted.begin(), acted.end());
}

void runOnAll(const Rules& rules, size_t first, size_t end, WorkingSet& working, bool makesStages)
{
    std::vector<Step> steps;
    for (size_t rule = first; rule < end; ++rule) {
        if (const auto& map = std::get<MapRule>(rules[rule].action); rules[rule].enabled) {
            steps.push_back({rule, compilePattern(map.syntax, map.from, map.to), bitsOf(map)});
        }
    }
    std::vector<Item>& items = working.items();
    std::vector outcomes(partsOf(items.size()), std::vector<RuleOutcome>(steps.size()));
    parallelForMany(items.size(),
                    [&](size_t index) { runOn(items[index], steps, outcomes[index / itemsInPart], makesStages); });

    for (size_t i = 0; i < steps.size(); ++i) {
        working.begin(steps[i].rule);
        RuleOutcome& total = working.outcome();
        for (const std::vector<RuleOutcome>& part : outcomes) {
            total.hits += part[i].hits;
            working.report(part[i].problem);
            total.examples.insert(total.examples.end(), part[i].examples.begin(), part[i].examples.end());
        }
        total.examples.resize(std::min(total.examples.size(), mostExamples));
    }
    working.begin(end - 1);
}

} // namespace

bool onlyMoves(const Rule& rule)
{
    const auto* map = std::get_if<MapRule>(&rule.action);
    return map && rule.source.empty() && !map->copy && !map->original && !map->replace &&
           !countsFromEnd(map->from + map->to);
}

void runMaps(const Rules& rules, size_t first, size_t end, WorkingSet& working)
{
    runOnAll(rules, first, end, working, true);
}

void runMapsWithoutStages(const Rules& rules, size_t first, size_t end, WorkingSet& working)
{
    runOnAll(rules, first, end, working, false);
}

} // namespace ckptscope::apply
