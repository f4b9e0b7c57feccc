// Map rules that follow one another. They are most rules and touch most keys, so each key goes through them all at
// once, and keys go in parallel.

#include "core/io/parallel.h"
#include "core/remap/pattern/last_numbers.h"
#include "core/remap/rules/working_set.h"

#include <algorithm>
#include <utility>

namespace ckptscope::apply {
namespace {

/// A bit for each segment. A key that lacks one of a plain pattern's bits cannot match it, and most keys match few.
uint64_t segmentBits(std::string_view path)
{
    uint64_t bits = 0;
    uint32_t hash = 0;
    const auto finish = [&] { bits |= uint64_t{1} << (std::exchange(hash, 0) * 0x9E3779B1U >> 26); };
    for (const char letter : path) {
        letter == '.' ? finish() : void(hash = hash * 31 + static_cast<unsigned char>(letter));
    }
    finish();
    return bits;
}

/// Unset unless the text is nothing but whole, plain segments.
std::optional<uint64_t> plainBits(std::string_view text, Syntax syntax)
{

    const auto isPlain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    };
    return syntax == Syntax::Segments && !text.empty() && std::ranges::all_of(text, isPlain)
               ? std::optional(segmentBits(text))
               : std::nullopt;
}

struct Step {
    size_t rule;
    std::unique_ptr<const Pattern> pattern;
    uint64_t neededBits;
    /// Those that a key may have gained from it.
    uint64_t addedBits;
};

void runOn(Item& item, const std::vector<Step>& steps, std::vector<RuleOutcome>& outcomes)
{
    thread_local std::vector<size_t> acted; // kept, to save an allocation for each key
    // The name so far, unless the item already has it.
    std::optional<std::string> key;
    size_t firstMap = 0;
    const auto settle = [&] {
        if (key) {
            item.stage =
                chained({Stage::Kind::Rule, *key, item.tensor, acted.back(), nullptr, {stageOf(item)}, firstMap});
            item.key = *std::exchange(key, std::nullopt);
        }
    };
    acted.clear();
    uint64_t bits = segmentBits(item.key);
    for (size_t i = 0; i < steps.size(); ++i) {
        if ((steps[i].neededBits & ~bits) != 0) {
            continue;
        }
        const std::string& current = key ? *key : item.key;
        auto next = rewritten(*steps[i].pattern, current, outcomes[i]);
        if (!next || *next == current) {
            continue;
        }
        // An example shows the work of one rule alone.
        const bool isExample = outcomes[i].examples.size() < mostExamples;
        if (isExample) {
            settle();
        }
        firstMap = key ? firstMap : steps[i].rule;
        key = std::move(next);
        bits |= steps[i].addedBits;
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

} // namespace

bool onlyMoves(const Rule& rule)
{
    const auto* map = std::get_if<MapRule>(&rule.action);
    return map && rule.source.empty() && !map->copy && !map->original && !map->replace &&
           !countsFromEnd(map->from + map->to);
}

void runMaps(const Rules& rules, size_t first, size_t end, WorkingSet& working)
{
    std::vector<Step> steps;
    for (size_t rule = first; rule < end; ++rule) {
        if (const auto& map = std::get<MapRule>(rules[rule].action); rules[rule].enabled) {
            steps.push_back({rule, compilePattern(map.syntax, map.from, map.to),
                             plainBits(std::string_view(map.from).substr(map.from.starts_with('^') ? 1 : 0), map.syntax)
                                 .value_or(0),
                             plainBits(map.to, map.syntax).value_or(~uint64_t{0})});
        }
    }
    std::vector<Item>& items = working.items();
    std::vector outcomes(partsOf(items.size()), std::vector<RuleOutcome>(steps.size()));
    parallelForMany(items.size(), [&](size_t index) { runOn(items[index], steps, outcomes[index / itemsInPart]); });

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

} // namespace ckptscope::apply
