#include "core/values/compare.h"

#include "core/io/error.h"
#include "core/io/memory_claim.h"
#include "core/kernels/aten.h"
#include "core/remap/report.h"
#include "core/text/strings.h"
#include "core/text/wording.h"
#include "core/values/numbers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <unordered_map>

namespace ckptscope {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Compares slabs on one thread.
class SlabComparer {
public:
    Change compare(const Recipe& a, const Recipe& b, const Slab& slab, Tolerance tolerance)
    {
        m_a.read(a, slab.first, slab.count);
        m_b.read(b, slab.first, slab.count);
        const bool areSame =
            a.dtype() == b.dtype() && std::memcmp(m_a.bytes().data(), m_b.bytes().data(), m_a.bytes().size()) == 0;
        Change change{.count = slab.count};
        for (int64_t offset = 0; offset < slab.count; offset += Numbers::blockSize) {
            addBlock(offset, areSame, tolerance, change);
        }
        return change;
    }

private:
    void addBlock(int64_t offset, bool areSame, Tolerance tolerance, Change& change)
    {
        const std::span<double> b = m_b.block(offset);
        const std::span<double> a = areSame ? b : m_a.block(offset);
        if (!areSame) {
            subtract(m_a, m_b, offset, a, b, m_difference.data());
        }
        kernels::Gap gap;
        const kernels::MeasureGap job{a.data(),      b.data(),           areSame ? nullptr : m_difference.data(),
                                      std::ssize(a), tolerance.absolute, tolerance.relative,
                                      &gap};
        kernels::run(job);
        if (!std::isfinite(gap.squaredA + gap.squaredB)) {
            for (size_t i = 0; i < a.size(); ++i) {
                if (!std::isfinite(a[i]) || !std::isfinite(b[i])) {
                    const int64_t differs = areSame || m_difference[i] == 0 ? 0 : 1;
                    change += {.differing = differs,
                               .beyondTolerance = differs,
                               .nonFinite = differs,
                               .nansA = std::isnan(a[i]) ? 1 : 0,
                               .infinitiesA = std::isinf(a[i]) ? 1 : 0,
                               .nansB = std::isnan(b[i]) ? 1 : 0,
                               .infinitiesB = std::isinf(b[i]) ? 1 : 0};
                    a[i] = b[i] = m_difference[i] = 0;
                }
            }
            kernels::run(job);
        }
        change += {.differing = gap.differing,
                   .beyondTolerance = gap.beyondTolerance,
                   .largestFinite = gap.largest,
                   .squaredDifference = gap.squaredDifference,
                   .squaredA = gap.squaredA,
                   .squaredB = gap.squaredB,
                   .product = gap.product};
    }

    Numbers m_a;
    Numbers m_b;
    std::vector<double> m_difference = std::vector<double>(Numbers::blockSize);
};

/// Two tensors, under all the keys that have just these two.
struct Pair {
    Tensor a;
    Tensor b;
    std::vector<size_t> results{};
    /// Slabs wait here for those before them, so that the sums do not depend on timing.
    std::map<int64_t, Change> early{};
    Change change{};
    std::string failure{};
};

std::string whyIncomparable(const Target& target)
{
    for (const Tensor& tensor : {target.tensor, target.expected}) {
        if (tensor->presence() != Presence::Stored) {
            return tensor->reason().empty() ? "it has no values" : tensor->reason();
        }
    }
    return isComplex(target.tensor->dtype()) != isComplex(target.expected->dtype()) ? "only one of the two is complex"
                                                                                    : "";
}

/// Up to the first numbered segment, or else the key's module.
std::string_view layerOf(std::string_view key)
{
    for (const std::string_view segment : split(key, '.')) {
        if (parseNatural(segment)) {
            return key.substr(0, segment.data() + segment.size() - key.data());
        }
    }
    return parentPath(key).empty() ? key : parentPath(key);
}

} // namespace

double Change::largest() const
{
    return nonFinite > 0 ? infinity : largestFinite;
}

double Change::relative() const
{
    return isIdentical() ? 0 : nonFinite > 0 ? infinity : std::sqrt(squaredDifference) / std::sqrt(squaredB);
}

double Change::cosine() const
{
    const double cosine = nonFinite > 0 ? NAN : product / (std::sqrt(squaredA) * std::sqrt(squaredB));
    return isIdentical() ? 1 : std::clamp(cosine, -1.0, 1.0);
}

Change& Change::operator+=(const Change& other)
{
    count += other.count;
    differing += other.differing;
    beyondTolerance += other.beyondTolerance;
    nonFinite += other.nonFinite;
    largestFinite = std::max(largestFinite, other.largestFinite);
    squaredDifference += other.squaredDifference;
    squaredA += other.squaredA;
    squaredB += other.squaredB;
    product += other.product;
    nansA += other.nansA;
    infinitiesA += other.infinitiesA;
    nansB += other.nansB;
    infinitiesB += other.infinitiesB;
    return *this;
}

std::string Change::text(double measure) const
{
    return nonFinite > 0 && nansA + nansB > 0 ? "NaN" : numberText(measure);
}

std::string Change::nonFiniteText(std::string_view nameA, std::string_view nameB) const
{
    std::vector<std::string> parts;
    for (const auto& [found, kind, name] : {std::tuple(nansA, "NaN", nameA), std::tuple(infinitiesA, "Inf", nameA),
                                            std::tuple(nansB, "NaN", nameB), std::tuple(infinitiesB, "Inf", nameB)}) {
        if (found > 0) {
            parts.push_back(fmt::format("{} {} in the {}", found, kind, name));
        }
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

bool isCounter(const Target& target)
{
    return !isFloat(asReal(target.expected)->dtype());
}

void requireValues(const Plan& plan)
{
    for (const CheckpointPtr& side : {plan.checkpoint, plan.model}) {
        if (!side || !side->hasValues()) {
            throw Error(ErrorKind::BadArgument, side ? side->path() : "", "it has names and shapes, but no values",
                        "Compare with a checkpoint, or use `diff` for names and shapes");
        }
    }
}

std::vector<TensorChange> compareValues(const Plan& plan, Tolerance tolerance, const Work& work,
                                        const std::function<void(const TensorChange&)>& finished)
{
    const MemoryClaim forLibTorch(int64_t{110} << 20);
    requireValues(plan);
    std::vector<TensorChange> results;
    std::vector<Pair> pairs;
    std::vector<Slicing> slicings;
    std::map<std::pair<const Recipe*, const Recipe*>, size_t> known;
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        if (target.status != Status::Matched || !target.tensor) {
            continue;
        }
        const TensorChange& result = results.emplace_back(TensorChange{index, {}, whyIncomparable(target)});
        if (!result.failure.empty() || target.tensor->count() == 0) {
            if (finished) {
                finished(result);
            }
            continue;
        }
        const auto [entry, isNew] = known.emplace(std::pair(target.tensor.get(), target.expected.get()), pairs.size());
        if (isNew) {
            const Pair& pair = pairs.emplace_back(Pair{asReal(target.tensor), asReal(target.expected)});
            slicings.push_back(slicingOf({pair.a.get(), pair.b.get()}, work.threads));
        }
        pairs[entry->second].results.push_back(results.size() - 1);
    }

    kernels::loadAten(); // or its absence would be reported for each key
    std::vector<SlabComparer> comparers(work.threads);
    std::mutex mutex;
    forEachSlab(slicings, work, [&](const Slab& slab, unsigned thread) {
        Pair& pair = pairs[slab.item];
        Change change{.count = slab.count};
        std::string failure;
        try {
            change = comparers[thread].compare(*pair.a, *pair.b, slab, tolerance);
        } catch (const Error& error) {
            failure = error.what();
        }
        const std::scoped_lock lock(mutex);
        pair.failure = pair.failure.empty() ? failure : pair.failure;
        pair.early.emplace(slab.first, change);
        while (const auto next = pair.early.extract(pair.change.count)) {
            pair.change += next.mapped();
        }
        for (const size_t index : pair.change.count == pair.a->count() ? pair.results : std::vector<size_t>()) {
            results[index].change = pair.change;
            results[index].failure = pair.failure;
            if (finished) {
                finished(results[index]);
            }
        }
    });
    return results;
}

std::vector<LayerChange> changesByLayer(const Plan& plan, const std::vector<TensorChange>& changes)
{
    struct Place {
        size_t family = 0;
        int64_t number = 0;
        auto operator<=>(const Place&) const = default;
    };
    std::vector<const TensorChange*> inOrder;
    std::ranges::transform(changes, std::back_inserter(inOrder), [](const TensorChange& each) { return &each; });
    std::ranges::sort(inOrder, {}, &TensorChange::target);

    std::map<std::pair<std::string_view, bool>, size_t> families;
    std::map<Place, LayerChange> layers;
    for (const TensorChange* each : inOrder) {
        if (each->failure.empty() && !isCounter(plan.targets[each->target])) {
            const std::string_view name = layerOf(plan.targets[each->target].key);
            const auto number = parseNatural(lastSegment(name));
            const std::pair family(number ? parentPath(name) : name, number.has_value());
            LayerChange& layer = layers[{families.emplace(family, families.size()).first->second, number.value_or(0)}];
            layer.name = name;
            layer.change += each->change;
            layer.targets.push_back(each->target);
        }
    }
    std::vector<LayerChange> sorted;
    std::ranges::transform(layers, std::back_inserter(sorted), [](auto& entry) { return std::move(entry.second); });
    std::unordered_map<std::string_view, LayerChange*> byName;
    for (LayerChange& layer : sorted) {
        byName[layer.name] = &layer;
    }
    std::vector<bool> isCompared(plan.targets.size());
    for (const TensorChange& each : changes) {
        isCompared[each.target] = each.failure.empty();
    }
    for (size_t target = 0; target < plan.targets.size(); ++target) {
        if (const auto layer = isCompared[target] ? byName.end() : byName.find(layerOf(plan.targets[target].key));
            layer != byName.end()) {
            ++layer->second->notCompared;
        }
    }
    return sorted;
}

std::string LayerChange::text() const
{
    return (change.isIdentical() ? "identical" : change.text(change.relative())) +
           (notCompared > 0 ? " (" + counted(notCompared, "key") + " not compared)" : "");
}

std::string notComparedText(const Plan& plan)
{
    const std::vector<std::string> parts = unmatchedCounts(plan);
    return parts.empty() ? "" : fmt::format("Not compared: {}", fmt::join(parts, ", "));
}

std::string cosineText(double cosine)
{
    return std::isnan(cosine) ? "none" : fmt::format("{:.7f}", cosine);
}

ChangeTally::ChangeTally(const std::vector<TensorChange>& changes)
{
    for (const auto& [target, change, failure] : changes) {
        ++(!failure.empty()              ? failed
           : change.isIdentical()        ? identical
           : change.beyondTolerance == 0 ? withinTolerance
                                         : different);
    }
}

std::string ChangeTally::text() const
{
    std::vector<std::string> parts{fmt::format("{} identical", identical)};
    for (const auto& [count, words] : {std::pair(withinTolerance, "within the tolerance"),
                                       std::pair(different, "different"), std::pair(failed, "not readable")}) {
        if (count > 0) {
            parts.push_back(fmt::format("{} {}", count, words));
        }
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

} // namespace ckptscope
