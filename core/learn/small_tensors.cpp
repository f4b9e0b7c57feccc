#include "core/learn/small_tensors.h"

#include "core/learn/layouts.h"
#include "core/tensor/formulas.h"
#include "core/text/strings.h"

#include <algorithm>
#include <cmath>

namespace ckptscope::learn {
namespace {

constexpr int64_t vectorSamples = 256;

void measure(Example& example, Fit& fit)
{
    fit.agreement = bestAgreementOf(example.samplesOf(fit, vectorSamples), {});
}

/// Whether fine-tuning alone could have made them differ, though it has left no likeness, as when a bias starts from
/// zeros. If so, it marks the fit.
bool mayHaveDrifted(Example& example, const Ledger& ledger, Fit& fit, const Arithmetic& arithmetic = {})
{
    Samples samples = example.samplesOf(fit, vectorSamples);
    Agreement agreement = agreementOf(samples, arithmetic);
    std::ranges::transform(samples.given, samples.given.begin(), arithmetic);
    // An optimizer moves all weights about equally far, but a norm's statistics and counters are not its to move.
    const size_t target = fit.target.slice.tensor;
    const bool isStatistic =
        !isFloat(example.to.tensor(target).dtype()) || example.to.roleOf(target).starts_with("running_");
    const bool isNear = agreement.gap <= std::min(0.5, 8 * ledger.drift()) && !differByFactor(samples);
    if (!ledger.isFineTuned() || withoutOnes(fit.target.sizes).size() > 1 || (!isStatistic && !isNear)) {
        return false;
    }
    agreement.likeness = std::min(agreement.likeness, Likeness::Drifted);
    fit.agreement = agreement;
    return true;
}

/// The fits that a vector could have, given that of its weight. The one that follows the weight's rows comes first.
std::vector<Fit> fitsBeside(const Example& example, const Fit& weight, const Slice& source, const Slice& target)
{
    std::vector<Fit> fits = rearrangements(example, source, target);
    Fit following = weight;
    following.source = RowView::flat(example.from, source);
    following.target = RowView::flat(example.to, target);
    if (weight.movesRows() && following.source.rows == weight.source.rows &&
        following.target.rows == weight.target.rows) {
        fits.insert(fits.begin(), following);
    }
    return fits;
}

std::optional<Fit> followPart(Example& example, const Ledger& ledger, const Fit& weight, size_t target)
{
    const auto sliceLike = [](const Side& side, Slice like, size_t tensor) -> std::optional<Slice> {
        const Shape& shape = side.shape(tensor);
        if (like.stackDim &&
            (*like.stackDim >= shape.size() || shape[*like.stackDim] != side.shape(like.tensor)[*like.stackDim])) {
            return std::nullopt;
        }
        like.tensor = tensor;
        return like;
    };
    const auto wanted = sliceLike(example.to, weight.target.slice, target);
    // A bias is scaled with its weight.
    const Arithmetic factor{.multiply = example.to.roleOf(target) == "bias" ? weight.agreement.arithmetic.multiply : 1};
    std::optional<Fit> best;
    for (const size_t tensor : example.from.moduleOf(weight.source.slice.tensor)) {
        const auto source = sliceLike(example.from, weight.source.slice, tensor);
        if (!source || !wanted || tensor == weight.source.slice.tensor ||
            example.from.roleOf(tensor) != example.to.roleOf(target)) {
            continue;
        }
        for (Fit& fit : fitsBeside(example, weight, *source, *wanted)) {
            measure(example, fit);
            if (const Agreement scaled = agreementOf(example.samplesOf(fit, vectorSamples), factor);
                scaled.isEvidence() && scaled.beats(fit.agreement)) {
                fit.agreement = scaled;
            }
            if (!best || (fit.agreement.isEvidence() && fit.agreement.beats(best->agreement))) {
                best = std::move(fit);
            }
        }
    }
    if (best && best->agreement.likeness == Likeness::Uniform) {
        best->agreement.arithmetic.multiply = factor.multiply;
    }
    return best && (best->agreement.likeness != Likeness::Different || mayHaveDrifted(example, ledger, *best, factor))
               ? best
               : std::nullopt;
}

/// The unused slices of the target's size in the layer that its neighbours come from.
std::vector<Slice> nearSources(Example& example, Ledger& ledger, Search& search, size_t target)
{
    const int64_t count = example.to.tensor(target).count();
    std::vector<Slice> sources = search.candidatesFor(target, [count](int64_t each) { return each == count; });
    std::erase_if(sources, [&](const Slice& source) {
        return ledger.isUsed(source) || (!source.stackDim && ledger.isTouched(source.tensor)) ||
               rearrangements(example, source, {target}).empty();
    });
    const int nearest = sources.empty() ? 0 : ledger.nearness(sources[0], target) / 2 * 2;
    std::erase_if(sources, [&](const Slice& source) { return ledger.nearness(source, target) < nearest; });
    return sources;
}

/// Whether the two play one part in their modules, and their values do not speak against it.
bool isAcceptableByName(Example& example, const Ledger& ledger, Fit& fit)
{
    measure(example, fit);
    const std::string_view given = example.from.roleOf(fit.source.slice.tensor);
    const std::string_view wanted = example.to.roleOf(fit.target.slice.tensor);
    if (fit.agreement.likeness == Likeness::Different) {
        return given == wanted && mayHaveDrifted(example, ledger, fit);
    }
    return given == wanted || (given != "bias" && wanted != "bias" && fit.agreement.arithmetic.changesNothing());
}

/// A stack of fresh vectors, from the likeliest family that has one for each layer, in the order of the other stacks.
std::optional<Solution> stackByName(Example& example, Ledger& ledger, size_t target)
{
    const Shape& shape = example.to.shape(target);
    const auto isStack = [&shape](const std::optional<Solution>& each) {
        const size_t dim = each && each->slices.size() > 1 ? *each->first().target.slice.stackDim : shape.size();
        return dim < shape.size() && std::ssize(each->slices) == shape[dim];
    };
    const auto known = std::ranges::find_if(ledger.solutions(), isStack);
    std::vector<Slice> firsts;
    for (size_t source = 0; known != ledger.solutions().end() && source < example.from.size(); ++source) {
        const std::vector<size_t>& family = example.from.familyOf(source);
        if (family[0] == source && family.size() == (*known)->slices.size() && !ledger.isTouched(source)) {
            firsts.push_back({source});
        }
    }
    std::ranges::stable_sort(firsts, std::greater(),
                             [&](const Slice& first) { return ledger.nameSimilarity(first.tensor, target); });
    for (const Slice& first : firsts) {
        Solution solution{.isByName = true};
        for (const Tiling& layer : (*known)->slices) {
            const size_t neighbour = layer.parts[0].source.slice.tensor;
            const size_t nth = std::ranges::find(example.from.familyOf(neighbour), neighbour) -
                               example.from.familyOf(neighbour).begin();
            const Slice source{example.from.familyOf(first.tensor)[nth % (*known)->slices.size()]};
            std::vector<Fit> fits = rearrangements(
                example, source, {target, layer.parts[0].target.slice.stackDim, std::ssize(solution.slices)});
            if (fits.empty() || !isAcceptableByName(example, ledger, fits[0])) {
                break;
            }
            solution.slices.push_back({{fits[0]}});
        }
        if (solution.slices.size() == (*known)->slices.size()) {
            return solution;
        }
    }
    return std::nullopt;
}

/// The key without its first number, which is the layer's.
std::string placeInLayer(const std::string& key)
{
    const auto runs = digitRuns(key);
    return runs.empty() ? key : std::string(key).erase(runs[0].data() - key.data(), runs[0].size());
}

} // namespace

std::optional<Solution> followModule(Example& example, const Ledger& ledger, size_t target)
{
    for (const size_t sibling : example.to.moduleOf(target)) {
        const std::optional<Solution>& known = ledger.solutions()[sibling];
        if (!known || known->slices.empty()) {
            continue;
        }
        Solution solution{.slices = known->slices, .isByName = known->isByName};
        bool isWhole = true;
        for (Tiling& tiling : solution.slices) {
            for (Fit& part : tiling.parts) {
                const auto fit = isWhole ? followPart(example, ledger, part, target) : std::nullopt;
                isWhole = fit && (tiling.parts.size() == 1 || !fit->fillsAll());
                if (isWhole) {
                    part = *fit;
                    solution.isByName = solution.isByName || !part.agreement.isEvidence();
                }
            }
            tiling.padding = tiling.parts[0].fillsAll() ? std::nullopt : tiling.padding;
        }
        if (isWhole) {
            return solution;
        }
    }
    return std::nullopt;
}

void settleByVote(Example& example, Ledger& ledger, Search& search, const std::vector<size_t>& targets)
{
    struct Ballot {
        double distances = 0;
        int64_t layers = 0;
        std::vector<Fit> fits;

        double mean() const { return distances / static_cast<double>(layers); }
    };
    std::map<std::string, std::map<std::string, Ballot>> elections;
    for (const size_t target : targets) {
        for (const Slice& source : nearSources(example, ledger, search, target)) {
            Fit fit = rearrangements(example, source, {target})[0];
            measure(example, fit);
            Ballot& ballot = elections[placeInLayer(example.to.key(target))]
                                      [source.stackDim ? example.from.key(source.tensor)
                                                       : placeInLayer(example.from.key(source.tensor))];
            ballot.distances += std::min(fit.agreement.distance, 2.0);
            ++ballot.layers;
            ballot.fits.push_back(std::move(fit));
        }
    }
    for (auto& [place, ballots] : elections) {
        const Ballot& winner =
            std::ranges::min_element(ballots, {}, [](const auto& each) { return each.second.mean(); })->second;
        const bool isClear = std::ranges::all_of(ballots, [&winner](const auto& each) {
            return &each.second == &winner || each.second.mean() > 1.25 * winner.mean();
        });
        if (!isClear || winner.mean() > 0.9) {
            continue;
        }
        const Arithmetic arithmetic = std::ranges::min(winner.fits, {}, [](const Fit& fit) {
                                          return fit.agreement.distance;
                                      }).agreement.arithmetic;
        for (Fit fit : winner.fits) {
            fit.agreement = agreementOf(example.samplesOf(fit, vectorSamples), arithmetic);
            const size_t target = fit.target.slice.tensor;
            if (!ledger.solutions()[target] && !ledger.isUsed(fit.source.slice) &&
                (fit.agreement.isEvidence() || mayHaveDrifted(example, ledger, fit, arithmetic))) {
                ledger.settle(target, {.slices = {{{fit}}}, .isByName = !fit.agreement.isEvidence()});
            }
        }
    }
}

std::optional<Solution> chooseByName(Example& example, Ledger& ledger, Search& search, size_t target)
{
    std::vector<Slice> sources = nearSources(example, ledger, search, target);
    ledger.sortByLikelihood(sources, target, true);
    for (const Slice& source : sources) {
        Fit fit = rearrangements(example, source, {target})[0];
        if (isAcceptableByName(example, ledger, fit)) {
            return Solution{.slices = {{{fit}}}, .isByName = true};
        }
    }
    return stackByName(example, ledger, target);
}

std::optional<Solution> asConstant(Example& example, const Ledger& ledger, size_t target)
{
    const Recipe& tensor = example.to.tensor(target);
    const Shape& shape = tensor.shape();
    const int64_t columns = shape.empty() ? 1 : shape.back();
    const int64_t rows = shape.size() < 2 ? 1 : shape[shape.size() - 2];
    for (size_t source = 0; source < example.from.size(); ++source) {
        // A fresh bias or norm looks like a constant, and so does anything that is computed from one.
        const int64_t count = example.from.tensor(source).count();
        if (!ledger.isTouched(source) && count > 0 && (tensor.count() % count == 0 || count % tensor.count() == 0) &&
            (example.from.roleOf(source) == example.to.roleOf(target) ||
             (count == tensor.count() && isFloat(example.from.tensor(source).dtype()))) &&
            (example.from.isUniform(source) || count == 1)) {
            return std::nullopt;
        }
    }
    const double first = example.to.at(target, 0);
    bool isOneValue = std::isfinite(first) && (tensor.count() > 1 || first == std::trunc(first));
    bool isCausal = rows > 1;
    bool counts = columns > 1;
    for (int64_t nth = 0; nth < 256; ++nth) {
        const int64_t place = scattered(nth, tensor.count());
        const double value = example.to.at(target, place);
        isOneValue = isOneValue && value == first;
        isCausal = isCausal && value == (place % columns <= place / columns % rows ? 1 : 0);
        counts = counts && value == static_cast<double>(place % columns);
    }
    if (!canGenerate(tensor.dtype()) || (!isOneValue && !isCausal && !counts)) {
        return std::nullopt;
    }
    Json rule{{"rule", "constant"},
              {"shape", shape},
              {"dtype", isFloat(tensor.dtype()) ? "" : infoOf(tensor.dtype()).torchName}};
    rule[isOneValue ? "value" : "fill"] = isOneValue ? Json(first) : Json(isCausal ? "causal" : "count");
    return Solution{.constant = rule};
}

} // namespace ckptscope::learn
