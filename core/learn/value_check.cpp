#include "core/learn/value_check.h"

#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/io/stopping.h"
#include "core/learn/agreement.h"
#include "core/learn/side.h"
#include "core/places/place.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>

namespace ckptscope {
namespace {

using namespace learn;

constexpr int64_t runLength = 8;
constexpr int64_t sampledRuns = 48;

bool isComputed(const Stage* stage)
{
    const auto computes = [](const Operation& operation) {
        const auto* custom = std::get_if<op::Custom>(&operation);
        return std::holds_alternative<op::AddLora>(operation) || std::holds_alternative<op::Scale>(operation) ||
               std::holds_alternative<op::Pad>(operation) || (custom && !custom->onlyMovesValues);
    };
    return stage && ((stage->operation && computes(*stage->operation)) ||
                     std::ranges::any_of(stage->inputs, [](const StagePtr& input) { return isComputed(input.get()); }));
}

void append(Numbers& numbers, const Recipe& tensor, int64_t first, int64_t count, std::vector<double>& values)
{
    numbers.read(tensor, first, count);
    for (int64_t offset = 0; offset < count; offset += Numbers::blockSize) {
        std::ranges::copy(numbers.block(offset), std::back_inserter(values));
    }
}

/// Runs from all over, the two ends among them.
std::vector<double> sampleOf(const Recipe& tensor)
{
    Numbers numbers;
    std::vector<double> values;
    const int64_t runs = tensor.count() / runLength;
    if (runs <= 2 * sampledRuns) {
        append(numbers, tensor, 0, tensor.count(), values);
        return values;
    }
    for (int64_t nth = 0; nth < sampledRuns; ++nth) {
        const int64_t first = nth == 1 ? tensor.count() - runLength : scattered(nth, runs) * runLength;
        // A run of a transposed tensor would be read with all that lies between its values.
        const int64_t step = tensor.isTransposed() ? 1 : runLength;
        for (int64_t place = first; place < first + runLength; place += step) {
            append(numbers, tensor, place, step, values);
        }
    }
    return values;
}

/// The start of the first and the last few rows, where a converter moves or clears special tokens.
std::vector<double> endRowsOf(const Recipe& tensor)
{
    constexpr int64_t rowsAtEachEnd = 8;
    Numbers numbers;
    std::vector<double> values;
    const int64_t rows = tensor.shape()[0];
    for (int64_t nth = 0; nth < 2 * rowsAtEachEnd; ++nth) {
        const int64_t row =
            std::clamp<int64_t>(nth < rowsAtEachEnd ? nth : rows - 2 * rowsAtEachEnd + nth, 0, rows - 1);
        append(numbers, tensor, row * (tensor.count() / rows), std::min<int64_t>(2, tensor.count() / rows), values);
    }
    return values;
}

double relativeDifference(const Samples& samples)
{
    double differences = 0;
    double squares = 0;
    for (size_t i = 0; i < samples.wanted.size(); ++i) {
        differences += std::pow(samples.given[i] - samples.wanted[i], 2);
        squares += std::pow(samples.wanted[i], 2);
    }
    return std::sqrt(differences / squares);
}

/// Corrects what a sample gave by reading everything.
void readAll(const Recipe& given, const Recipe& wanted, bool computed, const ValueOptions& options, KeyCheck& check)
{
    constexpr int64_t slabLength = int64_t{1} << 19;
    Numbers numbers;
    bool isExact = true;
    double squares = 0;
    Samples slab;
    for (int64_t first = 0; first < given.count(); first += slabLength) {
        if (options.work.stop.stop_requested()) {
            throw Cancelled();
        }
        const int64_t count = std::min(slabLength, given.count() - first);
        slab.given.clear();
        slab.wanted.clear();
        append(numbers, given, first, count, slab.given);
        append(numbers, wanted, first, count, slab.wanted);
        if (slab.given == slab.wanted) {
            continue;
        }
        const Agreement agreement = agreementOf(slab, {}, computed);
        isExact = isExact && agreement.distance == 0;
        squares += agreement.distance * agreement.distance * static_cast<double>(count);
        if (agreement.likeness == Likeness::Different && count > sampledRuns * runLength) {
            check = {Support::Unexplained, {}, fmt::format("its values differ from element {} on", first)};
            return;
        }
    }
    if (check.support != Support::Close && !isExact) {
        check = {Support::Unexplained, {}, "most of its values are equal, but some differ"};
    } else {
        check.distance = std::sqrt(squares / static_cast<double>(given.count()));
    }
}

KeyCheck checkTarget(const Target& target, const ValueOptions& options)
{
    if (target.status != Status::Matched) {
        return {.why = target.status == Status::Missing && !target.tensor ? "nothing was found that gives its values"
                                                                          : target.reason};
    }
    if (target.tensor->presence() != Presence::Stored || target.expected->presence() != Presence::Stored) {
        return {Support::NameOnly, {}, "one side has no values for it"};
    }
    const Tensor given = asReal(target.tensor);
    const Tensor wanted = asReal(target.expected);
    if (given->count() != wanted->count()) {
        return {.why = "one side is complex, and the other is not"};
    }
    if (given->count() == 0) {
        return {Support::Exact, 0};
    }
    const Samples samples{sampleOf(*given), sampleOf(*wanted)};
    const bool computed = isComputed(target.stage.get());
    const Agreement agreement = agreementOf(samples, {}, computed);
    KeyCheck check{agreement.likeness == Likeness::Close ? Support::Close : Support::Exact, agreement.distance};
    if (agreement.likeness == Likeness::Different) {
        return {Support::Unexplained, std::min(agreement.distance, 1e9), "its values differ",
                relativeDifference(samples)};
    }
    if (agreement.likeness == Likeness::Uniform && !target.sources.empty()) {
        check = {Support::NameOnly, 0, "all its values are one number, which many tensors share"};
    }
    if (check.support == Support::Close && agreement.distance > 0.01 && withoutOnes(wanted->shape()).size() > 1 &&
        differByRowFactors(samples, runLength)) {
        return {Support::Unexplained, agreement.distance, "its rows differ by factors, which no fine-tuning explains"};
    }
    if (check.support == Support::Exact && !wanted->shape().empty()) {
        Samples all = samples;
        std::ranges::copy(endRowsOf(*given), std::back_inserter(all.given));
        std::ranges::copy(endRowsOf(*wanted), std::back_inserter(all.wanted));
        if (agreementOf(all, {}, computed).distance > (computed ? 0.01 : 0)) {
            return {Support::Unexplained, {}, "its values are equal, except in its first or last rows"};
        }
    }
    if (options.thorough) {
        readAll(*given, *wanted, computed, options, check);
    }
    return check;
}

/// Where most matrices are equal, one that is far off has been through something that no rule does.
void doubtOutliers(const Plan& plan, KeyChecks& checks)
{
    std::vector<double> distances;
    for (size_t index = 0; index < checks.size(); ++index) {
        if (checks[index].isProven() && withoutOnes(plan.targets[index].tensor->shape()).size() > 1) {
            distances.push_back(*checks[index].distance);
        }
    }
    std::ranges::sort(distances);
    constexpr double slight = 0.1;
    constexpr double unmoved = 0.005;
    if (distances.empty() || distances[distances.size() * 3 / 4] > unmoved || distances.size() < 4) {
        return;
    }
    for (KeyCheck& check : checks) {
        if (check.support == Support::Close && *check.distance > slight) {
            check = {Support::Unexplained, check.distance,
                     "its values are only alike, while those of the other keys are equal"};
        }
    }
}

} // namespace

std::string_view idOf(Support support)
{
    return std::array{"exact", "close", "name_only", "unexplained"}.at(static_cast<size_t>(support));
}

std::string_view labelOf(Support support)
{
    return support == Support::NameOnly ? "by name only" : idOf(support);
}

KeyChecks checkValues(const Plan& plan, const ValueOptions& options)
{
    KeyChecks checks(plan.targets.size());
    std::mutex reporting;
    // Samples are tiny, so from far away their time is all round trips.
    unsigned threads = options.work.threads;
    for (const CheckpointPtr& side : {plan.checkpoint, plan.model}) {
        if (side && hasScheme(side->path())) {
            threads = std::max(threads, side->contents().folder->readers() / (options.thorough ? 8 : 1));
        }
    }
    const StopScope scope(options.work.stop);
    parallelFor(checks.size(), threads, [&](size_t index, unsigned /*thread*/) {
        checks[index] = checkTarget(plan.targets[index], options);
        const std::scoped_lock lock(reporting);
        options.work.report(static_cast<double>(index) / static_cast<double>(checks.size()));
    });
    doubtOutliers(plan, checks);
    return checks;
}

} // namespace ckptscope
