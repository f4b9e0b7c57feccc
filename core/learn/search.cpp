#include "core/learn/search.h"

#include "core/learn/layouts.h"

#include <algorithm>

namespace ckptscope::learn {
namespace {

/// A stack of this many may be of named parts, such as q, k and v. A longer one must count layers or experts.
constexpr int64_t mostNamedParts = 4;
constexpr size_t stackDims = 2;
constexpr int mostWhileUnrelated = 16;
constexpr int mostExpertsInALayer = 512;

bool mayBeStack(const Shape& shape, size_t dim)
{
    return dim < shape.size() && shape[dim] > 1 && withoutOnes(shape).size() > 1;
}

} // namespace

std::vector<Slice> Search::candidatesFor(size_t target, const std::function<bool(int64_t elements)>& suits)
{
    std::vector<Slice> slices;
    for (size_t source = 0; source < m_example.from.size(); ++source) {
        const int64_t count = m_example.from.tensor(source).count();
        const Shape& shape = m_example.from.shape(source);
        if (count > 0 && suits(count)) {
            slices.push_back({source});
        }
        for (size_t dim = 0; dim < stackDims && count > 0 && !m_ledger.isUsed({source}); ++dim) {
            if (mayBeStack(shape, dim) && suits(count / shape[dim]) &&
                ((dim == 0 && shape[dim] <= mostNamedParts) || m_example.to.counts(target, shape[dim]))) {
                for (int64_t index = 0; index < shape[dim]; ++index) {
                    slices.push_back({source, dim, index});
                }
            }
        }
    }
    m_ledger.sortByLikelihood(slices, target);
    if (!m_isOneModel) {
        const int mostOfAFamily = m_ledger.isEmpty() ? mostWhileUnrelated : mostExpertsInALayer;
        std::map<size_t, int> taken;
        std::erase_if(
            slices, [&](const Slice& slice) { return ++taken[m_example.from.familyId(slice.tensor)] > mostOfAFamily; });
    }
    return slices;
}

bool Search::isGoodEnough(const std::optional<Fit>& fit) const
{
    return fit && (!m_effort.onlyExact || fit->agreement.likeness == Likeness::Exact);
}

std::optional<Fit> Search::repeat(Fit& known, const Slice& target)
{
    const Side& from = m_example.from;
    const Slice last = known.source.slice;
    const std::vector<size_t>& family = from.familyOf(last.tensor);
    const int64_t depth = last.stackDim ? from.shape(last.tensor)[*last.stackDim] : 1;
    const int64_t count = std::ssize(family) * depth;
    const int64_t place = (std::ranges::lower_bound(family, last.tensor) - family.begin()) * depth + last.index;
    std::optional<Fit> best;
    // Layers usually come in the same order on both sides, so the next one is tried first.
    for (int64_t step = 1; step <= count; ++step) {
        const int64_t next = (place + step) % count;
        Fit fit = known;
        fit.source.slice = {family[next / depth], last.stackDim, next % depth};
        fit.target.slice = target;
        if (from.shape(fit.source.slice.tensor) != from.shape(last.tensor) || m_ledger.isUsed(fit.source.slice) ||
            !m_example.test(fit)) {
            continue;
        }
        if (!best || fit.agreement.beats(best->agreement)) {
            best = std::move(fit);
        }
        if (best->agreement.distance <= 1.5 * known.agreement.distance) {
            break;
        }
    }
    return isGoodEnough(best) ? best : std::nullopt;
}

std::optional<Tiling> Search::repeat(const Slice& target)
{
    for (Tiling& known : m_known[m_example.to.familyId(target.tensor)]) {
        const Slice& earlier = known.parts[0].target.slice;
        if (earlier.stackDim != target.stackDim ||
            m_example.to.shape(earlier.tensor) != m_example.to.shape(target.tensor)) {
            continue;
        }
        Tiling tiling{.padding = known.padding};
        for (Fit& part : known.parts) {
            if (auto fit = repeat(part, target)) {
                tiling.parts.push_back(std::move(*fit));
            } else {
                break;
            }
        }
        if (tiling.parts.size() == known.parts.size()) {
            return known = tiling;
        }
    }
    return std::nullopt;
}

void Search::remember(const Tiling& tiling)
{
    m_known[m_example.to.familyId(tiling.parts[0].target.slice.tensor)].push_back(tiling);
}

std::optional<Fit> Search::firstFit(const Slice& target, const std::function<bool(int64_t)>& suits,
                                    const std::function<std::optional<Fit>(const Slice&)>& fit)
{
    for (const Slice& source : m_effort.movesRows ? candidatesFor(target.tensor, suits) : std::vector<Slice>()) {
        // Only what lies outside the layers, such as an embedding, is ever used twice.
        if (!m_ledger.isUsed(source) || m_example.from.familyOf(source.tensor).size() == 1) {
            if (auto found = fit(source); isGoodEnough(found)) {
                return found;
            }
        }
    }
    return std::nullopt;
}

std::optional<Tiling> Search::findAlone(const Slice& target)
{
    const auto isAsLarge = [count = elementCount(target.shapeIn(m_example.to))](int64_t each) { return each == count; };
    std::vector<Fit> best;
    for (const Slice& source : candidatesFor(target.tensor, isAsLarge)) {
        auto fit = fitWhole(m_example, source, target);
        if (isGoodEnough(fit)) {
            best.push_back(std::move(*fit));
        }
    }
    const std::vector<Fit> all = best;
    std::erase_if(best, [&](const Fit& fit) {
        return std::ranges::any_of(all, [&](const Fit& other) {
            const bool isOtherLayer =
                m_example.from.familyId(other.source.slice.tensor) == m_example.from.familyId(fit.source.slice.tensor);
            return other.agreement.beats(fit.agreement) &&
                   (isOtherLayer || (m_isOneModel && 3 * other.agreement.distance <= fit.agreement.distance));
        });
    });
    if (best.empty()) {
        auto fit =
            firstFit(target, isAsLarge, [&](const Slice& source) { return fitShuffled(m_example, source, target); });
        return fit ? std::optional(Tiling{{std::move(*fit)}}) : std::nullopt;
    }
    std::vector<Slice> rivals;
    std::ranges::transform(best, std::back_inserter(rivals), [](const Fit& fit) { return fit.source.slice; });
    m_ledger.sortByLikelihood(rivals, target.tensor, true);
    // Equal tensors of one family are told apart by their layer, and tied ones need not be.
    m_hasRivals = m_hasRivals || std::ranges::any_of(rivals, [&](const Slice& rival) {
                      return &m_example.from.tensor(rival.tensor) != &m_example.from.tensor(rivals[0].tensor) &&
                             m_example.from.familyId(rival.tensor) != m_example.from.familyId(rivals[0].tensor);
                  });
    return Tiling{{*std::ranges::find(best, rivals[0], [](const Fit& fit) { return fit.source.slice; })}};
}

std::optional<Tiling> Search::findJoined(const Slice& target)
{
    const auto isSmaller = [count = elementCount(target.shapeIn(m_example.to))](int64_t each) { return each < count; };
    Tiling tiling;
    for (;;) {
        const Fit* before = tiling.parts.empty() ? nullptr : &tiling.parts.back();
        if (before && before->to.start + before->to.share() == before->target.rows / before->to.groups &&
            tiling.parts[0].to.start == 0) {
            return tiling;
        }
        auto fit = firstFit(target, isSmaller,
                            [&](const Slice& source) { return fitJoined(m_example, source, target, before); });
        if (!fit) {
            break;
        }
        tiling.parts.push_back(std::move(*fit));
    }
    tiling.padding = tiling.parts.size() == 1 ? paddingBeside(m_example, tiling.parts[0]) : std::nullopt;
    return tiling.padding ? std::optional(tiling) : std::nullopt;
}

std::optional<Tiling> Search::findInParts(const Slice& target)
{
    const auto isLarger = [count = elementCount(target.shapeIn(m_example.to))](int64_t each) { return each > count; };
    auto cut = firstFit(target, isLarger, [&](const Slice& source) {
        return fitCut(m_example, source, target, m_ledger.seamsIn(source.tensor));
    });
    return cut ? std::optional(Tiling{{std::move(*cut)}}) : findJoined(target);
}

std::optional<Solution> Search::findStacked(size_t target, size_t dim)
{
    const Shape& shape = m_example.to.shape(target);
    if (!mayBeStack(shape, dim)) {
        return std::nullopt;
    }
    bool isCounted = dim == 0 && shape[dim] <= mostNamedParts;
    for (size_t source = 0; source < m_example.from.size() && !isCounted; ++source) {
        isCounted = !m_ledger.isUsed({source}) && m_example.from.counts(source, shape[dim]);
    }
    Solution solution;
    for (Slice slice{target, dim}; isCounted && slice.index < shape[dim]; ++slice.index) {
        auto tiling = repeat(slice);
        if (!tiling) {
            tiling = findAlone(slice);
            tiling = tiling ? tiling : findJoined(slice);
            if (!tiling) {
                return std::nullopt;
            }
            remember(*tiling);
        }
        solution.slices.push_back(std::move(*tiling));
    }
    return isCounted ? std::optional(std::move(solution)) : std::nullopt;
}

std::optional<Solution> Search::solve(size_t target, Effort effort)
{
    m_effort = effort;
    m_hasRivals = false;
    const size_t family = m_example.to.familyId(target);
    if (auto tiling = repeat({target})) {
        return Solution{{std::move(*tiling)}};
    }
    // Where a few members of a family have no source, to search for all would only take time.
    constexpr int mostFailures = 4;
    if (m_failures[family] >= mostFailures) {
        return std::nullopt;
    }
    const bool wasStacked = !m_known[family].empty() && m_known[family][0].parts[0].target.slice.stackDim;
    auto tiling = wasStacked ? std::nullopt : findAlone({target});
    for (size_t dim = 0; dim < stackDims && !tiling && effort.movesRows; ++dim) {
        if (auto stacked = findStacked(target, dim)) {
            return stacked;
        }
    }
    tiling = tiling ? tiling : findInParts({target});
    if (!tiling) {
        ++m_failures[family];
        return std::nullopt;
    }
    remember(*tiling);
    return Solution{.slices = {std::move(*tiling)}, .isByName = m_hasRivals};
}

} // namespace ckptscope::learn
