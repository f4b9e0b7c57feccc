#include "core/learn/folds.h"

#include "core/learn/agreement.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules/reparametrized.h"
#include "core/suggest/findings.h"
#include "core/text/strings.h"

#include <algorithm>
#include <cmath>

namespace ckptscope::learn {
namespace {

std::set<std::string_view> foldsFor(const std::vector<NamedTensor>& tensors)
{
    std::set<std::string_view> kinds;
    const Companions companions(tensors);
    for (const auto& [index, companion] : companions.all()) {
        const bool isFloat8Scale = companion.role == CompanionRole::Scale && companion.weight &&
                                   isFloat8(tensors[*companion.weight].tensor->dtype());
        kinds.insert(isFloat8Scale ? "dequantize" : ruleThatFolds(companion.scheme));
    }
    kinds.erase("");
    return kinds;
}

std::vector<size_t> variancesOf(const Side& side)
{
    std::vector<size_t> found;
    for (size_t tensor = 0; tensor < side.size(); ++tensor) {
        if (lastSegment(side.key(tensor)) == "running_var" && side.shape(tensor).size() == 1 &&
            side.tensor(tensor).count() > 0) {
            found.push_back(tensor);
        }
    }
    return found;
}

constexpr std::array usualEpsilons{1e-5, 1e-3, 1e-4, 1e-6, 2e-5, 1.001e-5, 1e-2, 0.0};

struct NormFold {
    size_t weight = 0;
    size_t dim = 0;
    /// With each of the usual epsilons.
    std::array<double, usualEpsilons.size()> distances{};

    double distance() const { return std::ranges::min(distances); }
};

class NormFinder {
public:
    NormFinder(Side& from, Side& to) : m_from(from), m_to(to) {}

    std::optional<NormFold> foldOf(size_t variance)
    {
        std::optional<NormFold> best;
        for (const auto& [weight, dim] : weightsNear(variance)) {
            for (size_t target = 0; target < m_to.size(); ++target) {
                if (m_to.shape(target) == m_from.shape(weight)) {
                    tryOut(variance, {weight, dim}, target, best);
                }
            }
        }
        if (best) {
            m_taken.insert(best->weight);
        }
        return best;
    }

private:
    /// Of the norm's width, with the likeliest first: bn2 goes with conv2, and 1 in a Sequential with 0.
    std::vector<std::pair<size_t, size_t>> weightsNear(size_t variance) const
    {
        const std::string& key = m_from.key(variance);
        std::vector<std::pair<size_t, size_t>> weights;
        for (size_t tensor = 0; tensor < m_from.size(); ++tensor) {
            const Shape& shape = m_from.shape(tensor);
            for (size_t dim = 0; dim < 2 && shape.size() > 1 + dim && lastSegment(m_from.key(tensor)) == "weight";
                 ++dim) {
                if (shape[dim] == m_from.shape(variance)[0] && m_from.tensor(tensor).count() > 0 &&
                    !m_taken.contains(tensor)) {
                    weights.emplace_back(tensor, dim);
                }
            }
        }
        const auto numberOf = [](std::string_view each) {
            return parseNatural(trailingDigits(parentPath(each))).value_or(0);
        };
        std::ranges::stable_sort(weights, {}, [&](const auto& each) {
            const std::string& other = m_from.key(each.first);
            const int64_t gap = numberOf(key) - numberOf(other);
            const auto shared = scopeWithDot({key.begin(), std::ranges::mismatch(key, other).in1}).size();
            return std::tuple(key.size() - shared, std::ranges::count(other, '.'), gap < 0, std::abs(gap), each.second);
        });
        constexpr size_t mostWeights = 6;
        weights.resize(std::min(weights.size(), mostWeights));
        return weights;
    }

    void tryOut(size_t variance, NormFold fold, size_t target, std::optional<NormFold>& best)
    {
        const Recipe& weight = m_from.tensor(fold.weight);
        const auto gain = m_from.find(joinPath(parentPath(m_from.key(variance)), "weight"));
        const int64_t rows = weight.shape()[fold.dim];
        const int64_t inner = contiguousStrides(weight.shape())[fold.dim];
        if (gain && m_from.shape(*gain) != Shape{rows}) {
            return;
        }
        const auto distanceWith = [&](std::optional<double> eps, int64_t runs) {
            Samples samples;
            for (int64_t nth = 0; nth < runs * 4; ++nth) {
                const int64_t place = std::min(scattered(nth / 4, weight.count()) + nth % 4, weight.count() - 1);
                const int64_t row = place / inner % rows;
                const double factor =
                    eps ? (gain ? m_from.at(*gain, row) : 1) / std::sqrt(m_from.at(variance, row) + *eps) : 1;
                samples.given.push_back(m_from.at(fold.weight, place) * factor);
                samples.wanted.push_back(m_to.at(target, place));
            }
            return agreementOf(samples, {}, true).distance;
        };

        if (distanceWith(usualEpsilons[0], 6) > 1 && distanceWith(usualEpsilons[1], 6) > 1) {
            return;
        }
        const double unfolded = distanceWith(std::nullopt, 32);
        std::ranges::transform(usualEpsilons, fold.distances.begin(),
                               [&](double eps) { return distanceWith(eps, 32); });
        if (fold.distance() < 0.5 * std::min(unfolded, best ? best->distance() : 1.0)) {
            best = fold;
        }
    }

    Side& m_from;
    Side& m_to;
    std::set<size_t> m_taken;
};

} // namespace

Rules companionFolds(const std::vector<NamedTensor>& sources, const std::vector<NamedTensor>& targets)
{
    Rules rules;
    const std::set<std::string_view> kept = foldsFor(targets);
    for (const std::string_view kind : foldsFor(sources)) {
        if (!kept.contains(kind)) {
            rules.push_back(parseRule({{"rule", kind}}));
        }
    }
    return rules;
}

Rules batchNormFolds(Side& from, Side& to)
{
    const std::vector<size_t> variances = variancesOf(from);
    if (variances.size() <= variancesOf(to).size()) {
        return {};
    }
    NormFinder finder(from, to);
    Keys norms;
    std::map<std::string, std::vector<KeyStep>> bySettings;
    std::vector<std::pair<std::string, NormFold>> folds;
    NormFold together;
    for (const size_t variance : variances) {
        const std::string& norm = norms.emplace_back(parentPath(from.key(variance)));
        if (const auto fold = finder.foldOf(variance)) {
            folds.emplace_back(norm, *fold);
            std::ranges::transform(together.distances, fold->distances, together.distances.begin(), std::plus());
        }
    }
    for (const auto& [norm, fold] : folds) {
        // Where rounding or fine-tuning blurs a norm's own eps, all the norms decide together.
        const NormFold& judge = fold.distance() == 0 ? fold : together;
        const auto isAsGood = [&judge](double distance) { return distance <= 1.05 * judge.distance(); };
        const double eps = usualEpsilons.at(std::ranges::find_if(judge.distances, isAsGood) - judge.distances.begin());
        const bool isUnclear = judge.distance() > 0 && isAsGood(judge.distances[0]) && isAsGood(judge.distances[1]);
        const Json rule{{"rule", "fold-batch-norm"},
                        {"eps", eps},
                        {"dim", fold.dim},
                        {"note", isUnclear ? std::string(uncertainMark) +
                                                 "The example is too coarse to show eps, so see the model's code"
                                           : ""}};
        bySettings[inlineJson(rule)].push_back({rule, {norm}, {std::string(parentPath(from.key(fold.weight)))}});
    }
    Script script(norms); // the rule's patterns are for modules, so those are its keys
    std::ranges::for_each(bySettings, [&script](const auto& each) { script.addRound(each.second); });
    return script.rules();
}

std::vector<KeyStep> takeOutWeightNorms(const std::vector<NamedTensor>& sources, std::vector<NamedTensor>& targets)
{
    std::vector<KeyStep> steps;
    if (foldsFor(sources).contains("fold-weight-norm")) {
        return steps;
    }
    std::vector<NamedTensor> plain = targets;
    const Companions companions(targets);
    for (const auto& [gain, companion] : companions.all()) {
        if (companion.scheme == "weight norm") {
            std::string& key = plain[*companion.weight].key = computedWeightOf(targets[*companion.weight].key);
            steps.push_back({unfoldingFor(targets[gain].key, targets[gain].tensor->shape()), {key}});
            plain[gain].tensor = nullptr;
        }
    }
    std::erase_if(plain, [](const NamedTensor& each) { return !each.tensor; });
    targets = std::move(plain);
    return steps;
}

} // namespace ckptscope::learn
