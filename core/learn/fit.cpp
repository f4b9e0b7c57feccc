#include "core/learn/fit.h"

#include "core/io/parallel.h"

#include <algorithm>
#include <numeric>

namespace ckptscope::learn {
namespace {

/// Places in a fit's source and in its target that should hold the same values.
struct PlacePairs {
    std::vector<int64_t> given;
    std::vector<int64_t> wanted;

    void add(const Fit& fit, int64_t nth, int64_t column)
    {
        const int64_t row = fit.from.rowOf(fit.shuffle.sourceOf(nth, fit.from.length), fit.source.rows);
        given.push_back(fit.source.placeOf(row, column));
        wanted.push_back(fit.target.placeOf(fit.to.rowOf(nth, fit.target.rows), column));
    }

    Samples valuesIn(Example& example, const Fit& fit) const
    {
        Samples samples;
        parallelFor(2, example.from.isFar() && example.to.isFar() ? 2 : 1, [&](size_t side, unsigned /*thread*/) {
            if (side == 0) {
                samples.given = example.from.at(fit.source.slice.tensor, given);
            } else {
                samples.wanted = example.to.at(fit.target.slice.tensor, wanted);
            }
        });
        return samples;
    }
};

int64_t regroupedSource(const Shuffle& shuffle, int64_t row, int64_t rows)
{
    const Shape& ratios = shuffle.ratios;
    const int64_t unit = rows / std::accumulate(ratios.begin(), ratios.end(), int64_t{0});
    const int64_t before = shuffle.isForward ? 1 : shuffle.number;
    const int64_t after = shuffle.isForward ? shuffle.number : 1;
    int64_t within = row % (rows / after);
    for (size_t place = 0;; ++place) {
        const int64_t part = shuffle.order.empty() ? static_cast<int64_t>(place) : shuffle.order[place];
        const int64_t share = ratios[part] * unit / after;
        if (within < share) {
            const int64_t start = std::accumulate(ratios.begin(), ratios.begin() + part, int64_t{0}) * unit / before;
            return Span{start, ratios[part] * unit, before}.rowOf(row / (rows / after) * share + within, rows);
        }
        within -= share;
    }
}

} // namespace

Shape Slice::shapeIn(const Side& side) const
{
    Shape shape = side.shape(tensor);
    if (stackDim) {
        shape.erase(shape.begin() + static_cast<ptrdiff_t>(*stackDim));
    }
    return shape;
}

RowView::RowView(const Side& side, const Slice& of, Shape dimOrder, size_t first, size_t end)
    : slice(of), order(std::move(dimOrder)), firstDim(first), endDim(end)
{
    const Shape shape = slice.shapeIn(side);
    Shape all = contiguousStrides(side.shape(slice.tensor));
    if (slice.stackDim) {
        sliceStride = all[*slice.stackDim];
        all.erase(all.begin() + static_cast<ptrdiff_t>(*slice.stackDim));
    }
    for (size_t dim = 0; dim < order.size(); ++dim) {
        sizes.push_back(shape[order[dim]]);
        strides.push_back(all[order[dim]]);
        (dim < firstDim ? outer : dim < endDim ? rows : inner) *= sizes.back();
    }
}

RowView RowView::flat(const Side& side, const Slice& of)
{
    Shape order(of.shapeIn(side).size());
    std::iota(order.begin(), order.end(), 0);
    return {side, of, order, 0, order.size()};
}

bool RowView::mergesDims() const
{
    return std::count_if(sizes.begin() + static_cast<ptrdiff_t>(firstDim),
                         sizes.begin() + static_cast<ptrdiff_t>(endDim), [](int64_t size) { return size > 1; }) > 1;
}

int64_t RowView::placeOf(int64_t row, int64_t column) const
{
    int64_t rest = (column / inner * rows + row) * inner + column % inner;
    int64_t place = slice.index * sliceStride;
    for (size_t dim = sizes.size(); dim-- > 0; rest /= sizes[dim]) {
        place += rest % sizes[dim] * strides[dim];
    }
    return place;
}

int64_t Shuffle::sourceOf(int64_t row, int64_t rows) const
{
    const int64_t within = row % number - firstRotating;
    const int64_t half = (rotating > 0 ? rotating : number) / 2;
    switch (kind) {
    case Kind::Rotary:
        if (within < 0 || within >= 2 * half) {
            return row;
        }
        return row - within + (isForward ? within % half * 2 + within / half : within % 2 * half + within / 2);
    case Kind::SwapHalves: return (row + rows / 2) % rows;
    case Kind::Regroup: return regroupedSource(*this, row, rows);
    case Kind::None: break;
    }
    return row;
}

Samples Example::rowOf(const Fit& fit, int64_t nth)
{
    constexpr int64_t length = 32;
    PlacePairs pairs;
    for (int64_t column = 0; column < std::min(length, fit.source.columns()); ++column) {
        pairs.add(fit, nth, column);
    }
    return pairs.valuesIn(*this, fit);
}

Samples Example::samplesOf(const Fit& fit, int64_t count)
{
    const int64_t columns = fit.source.columns();
    const int64_t rows = fit.from.length;
    PlacePairs pairs;
    if (rows * columns <= count) {
        for (int64_t place = 0; place < rows * columns; ++place) {
            pairs.add(fit, place / columns, place % columns);
        }
        return pairs.valuesIn(*this, fit);
    }
    // Short runs, since neighbours come with one read. The two steps are unrelated, so rows and columns mix.
    constexpr int64_t run = 4;
    for (int64_t nth = 1; std::ssize(pairs.given) < count; ++nth) {
        const int64_t first = scattered(nth, rows) * columns + scattered(nth * nth, columns);
        for (int64_t place = first; place < std::min(first + run, rows * columns); ++place) {
            pairs.add(fit, place / columns, place % columns);
        }
    }
    return pairs.valuesIn(*this, fit);
}

bool Example::test(Fit& fit)
{
    constexpr int64_t few = 32;
    constexpr int64_t enough = 192;
    fit.agreement = {};
    if (const Samples first = samplesOf(fit, few); std::ssize(first.given) < few / 2 || mayBeRelated(first)) {
        fit.agreement = bestAgreementOf(samplesOf(fit, enough), withoutOnes(fit.target.sizes));
    }
    return fit.agreement.isEvidence();
}

} // namespace ckptscope::learn
