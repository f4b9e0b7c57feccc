// use-ema.

#include "core/io/error.h"
#include "core/remap/averaged_copy.h"
#include "core/remap/rules/kind.h"
#include "core/tensor/masters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace ckptscope::apply {
namespace {

struct UseEma {
    std::string from{};
};

/// The same few values of each tensor, read once.
class Samples {
public:
    explicit Samples(const std::vector<NamedTensor>& tensors) : m_tensors(tensors) {}

    bool canRead(size_t place) const
    {
        return m_tensors[place].tensor->presence() == Presence::Stored && isFloat(m_tensors[place].tensor->dtype());
    }

    double distance(size_t first, size_t second)
    {
        return dot(first, first) + dot(second, second) - 2 * dot(first, second);
    }

    /// A state dict that was cloned has its tied weights twice. A constant, as in a fresh norm, shows nothing.
    bool areCopies(size_t first, size_t second)
    {
        return m_tensors[first].tensor->shape() == m_tensors[second].tensor->shape() && canRead(first) &&
               canRead(second) && of(first) == of(second) &&
               std::ranges::adjacent_find(of(first), std::not_equal_to()) != of(first).end();
    }

    /// NaN if either is all zeros.
    double cosine(size_t first, size_t second)
    {
        return dot(first, second) / std::sqrt(dot(first, first) * dot(second, second));
    }

private:
    const std::vector<float>& of(size_t place)
    {
        constexpr int64_t places = 8;
        const auto known = m_samples.find(place);
        return known != m_samples.end() ? known->second : m_samples[place] = sampleOf(*m_tensors[place].tensor, places);
    }

    double dot(size_t first, size_t second)
    {
        return std::inner_product(of(first).begin(), of(first).end(), of(second).begin(), 0.0, std::plus(),
                                  [](double left, double right) { return left * right; });
    }

    const std::vector<NamedTensor>& m_tensors;
    std::map<size_t, std::vector<float>> m_samples;
};

/// An average lags behind its weight, but points the same way. Norms and biases are too alike to tell.
void checkByValue(const AveragedCopy& copy, const std::vector<size_t>& pairs, const std::vector<NamedTensor>& tensors,
                  Samples& samples)
{
    constexpr double leastCosine = 0.3;
    constexpr int64_t leastElements = 64;
    std::map<Shape, std::vector<size_t>> byShape;
    for (size_t index = 0; index < pairs.size(); ++index) {
        if (const Recipe& tensor = *tensors[pairs[index]].tensor; withoutOnes(tensor.shape()).size() >= 2) {
            byShape[tensor.shape()].push_back(index);
        }
    }
    int64_t balance = 0;
    for (const auto& [shape, alike] : byShape) {
        for (const size_t index : alike) {
            const size_t averaged = copy.weights[index];
            const double own = samples.cosine(averaged, pairs[index]);
            balance += own < leastCosine ? -1 : own >= leastCosine ? 1 : 0;
            constexpr double beyondDoubt = 0.9;
            for (const size_t rival :
                 own < beyondDoubt && elementCount(shape) >= leastElements ? alike : std::vector<size_t>()) {
                if (samples.cosine(averaged, pairs[rival]) > std::max(own, 0.0) + leastCosine * 1.5) {
                    unfit(fmt::format("'{}' is in the place of '{}', but its values are more like those of '{}'",
                                      tensors[averaged].key, tensors[pairs[index]].key, tensors[pairs[rival]].key));
                }
            }
        }
    }
    if (balance < 0) {
        unfit("most of its tensors are unlike the live weights in their places, so it is not their average");
    }
}

const Stage* lastChange(const Item& item)
{
    const Stage* stage = item.stage.get();
    while (stage && !stage->operation) {
        stage = stage->inputs.empty() ? nullptr : stage->inputs[0].get();
    }
    return stage;
}

void replaceByAverages(const UseEma& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    std::vector<NamedTensor> tensors;
    std::vector<size_t> live;
    for (const Item& item : items) {
        if (!isWithin(item.key, rule.from)) {
            live.push_back(tensors.size());
        }
        tensors.push_back({item.key, item.tensor});
    }
    const AveragedCopy copy = averagedCopyAt(tensors, rule.from);
    Samples samples(tensors);
    const auto distance = [&samples](size_t averaged, size_t own) {
        if (!samples.canRead(averaged) || !samples.canRead(own)) {
            unfit("only values can tell which weights it leaves out, and those cannot be read");
        }
        return samples.distance(averaged, own);
    };
    const std::vector<size_t> pairs = pairAveragedCopy(copy, tensors, tensors, live, distance);
    const auto canRead = [&samples](size_t place) { return samples.canRead(place); };
    if (std::ranges::all_of(copy.weights, canRead) && std::ranges::all_of(pairs, canRead)) {
        checkByValue(copy, pairs, tensors, samples);
    } else {
        working.report("the averaged weights could not be checked against the live ones by value");
    }

    std::unordered_map<const Recipe*, const Item*> averageOf; // by tensor, so that ties hold
    std::unordered_set<const Item*> used;
    std::unordered_set<const Item*> counters;
    for (size_t index = 0; index < pairs.size(); ++index) {
        used.insert(averageOf[tensors[pairs[index]].tensor.get()] = &items[copy.weights[index]]);
    }
    for (const size_t place : live) {
        const auto isItsCopy = [&](size_t paired) { return samples.areCopies(place, paired); };
        if (const auto twin =
                averageOf.contains(tensors[place].tensor.get()) ? pairs.end() : std::ranges::find_if(pairs, isItsCopy);
            twin != pairs.end()) {
            averageOf[tensors[place].tensor.get()] = &items[copy.weights[twin - pairs.begin()]];
        }
    }
    std::ranges::for_each(copy.counters, [&](size_t place) { counters.insert(&items[place]); });
    for (const size_t place : live) {
        if (const auto average = averageOf.find(items[place].tensor.get()); average != averageOf.end()) {
            if (const Stage* change = lastChange(items[place])) {
                unfit(
                    fmt::format("it would undo what rule {} has done to '{}'; it takes the weights as they were saved",
                                change->rule + 1, items[place].key));
            }
            working.noteRemoval(items[place], true);
            items[place] = working.renamed(*average->second, items[place].key);
        }
    }
    working.consume(used, counters);
}

/// The live weights would load, so any failure blocks the export.
void runUseEma(const UseEma& rule, WorkingSet& working)
{
    try {
        replaceByAverages(rule, working);
    } catch (const Error& error) {
        working.block(error.brief());
    }
}

} // namespace

RuleKind useEmaKind()
{
    return {
        .name = "use-ema",
        .summary = "take averaged weights that have no names",
        .help = "For a shadow_params list, or a model_ema whose names have lost their dots. Each takes the place of "
                "its live weight, once their values are seen to be alike. Buffers stay.",
        .blank = customRule<UseEma>(),
        .fields = {field(&UseEma::from, {"from", Type::Text, "&Scope", {}, Completion::Checkpoint})},
        .describe = [](const UseEma& rule) { return rule.from; },
        .check = [](const UseEma& rule) { require(!rule.from.empty(), "it needs the scope of the averaged weights"); },
        .run = runUseEma,
    };
}

} // namespace ckptscope::apply
