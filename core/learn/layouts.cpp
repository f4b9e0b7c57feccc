#include "core/learn/layouts.h"

#include "core/suggest/outline/lexicon.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptscope::learn {
namespace {

using Kind = Shuffle::Kind;

/// Rows this short say too little by themselves.
constexpr int64_t shortestTellingRow = 16;

Shape divisorsOf(int64_t number)
{
    Shape divisors;
    for (int64_t each = 1; each * each <= number; ++each) {
        if (number % each == 0) {
            divisors.insert(divisors.end(), {each, number / each});
        }
    }
    std::ranges::sort(divisors);
    divisors.erase(std::ranges::unique(divisors).begin(), divisors.end());
    return divisors;
}

/// Dimensions of size 1 stay where they are, since moving one changes nothing.
std::vector<Shape> ordersOf(const Shape& shape)
{
    constexpr size_t mostDims = 5;
    Shape moving;
    for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
        if (shape[dim] > 1) {
            moving.push_back(dim);
        }
    }
    std::vector<Shape> orders;
    do {
        auto next = moving.begin();
        Shape& order = orders.emplace_back();
        for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
            order.push_back(shape[dim] > 1 ? *next++ : dim);
        }
    } while (moving.size() <= mostDims && std::ranges::next_permutation(moving).found);
    return orders;
}

/// Whether one shape only merges dimensions of the other.
bool isReshapeOf(const Shape& first, const Shape& second)
{
    const auto edgesOf = [](const Shape& shape) {
        Shape edges = withoutOnes(shape);
        std::partial_sum(edges.begin(), edges.end(), edges.begin(), std::multiplies());
        return edges;
    };
    return std::ranges::includes(edgesOf(first), edgesOf(second)) ||
           std::ranges::includes(edgesOf(second), edgesOf(first));
}

std::vector<RowView> viewsOf(const Side& side, const Slice& slice, bool reorders)
{
    const Shape shape = slice.shapeIn(side);
    std::vector<Shape> orders = ordersOf(shape);
    orders.resize(reorders ? orders.size() : 1);
    std::vector<RowView> views;
    for (const Shape& order : orders) {
        for (size_t first = 0; first < shape.size(); ++first) {
            for (size_t last = first; last < shape.size(); ++last) {
                if (shape[order[first]] > 1 && shape[order[last]] > 1) {
                    views.emplace_back(side, slice, order, first, last + 1);
                }
            }
        }
    }
    return views;
}

/// Pairs of views whose rows are equally long, with no spans yet.
std::vector<Fit> rowPairs(const Example& example, const Slice& source, const Slice& target)
{
    std::vector<Fit> pairs;
    const std::vector<RowView> targets = viewsOf(example.to, target, false);
    for (const RowView& from : viewsOf(example.from, source, true)) {
        for (const RowView& to : targets) {
            if (from.outer == to.outer && from.inner == to.inner && (!from.mergesDims() || !to.mergesDims())) {
                pairs.push_back({from, to});
            }
        }
    }
    return pairs;
}

/// Rotary permutations, and with `regroups` also the regroupings of two or three parts. All leave row 0 in place.
std::vector<Shuffle> shufflesOf(int64_t rows, bool regroups, const std::string& key)
{
    std::vector<Shuffle> shuffles;
    // One head in halves and two parts that alternate are one order, so the name says which is meant.
    const suggest::Meaning meaning = suggest::Lexicon::get().meaningOf(key);
    const bool mayBeOneHead = !regroups || meaning.has("q") || meaning.has("k");
    for (const bool isForward : {true, false}) {
        for (const int64_t size : divisorsOf(rows)) {
            if (size >= 4 && size % 2 == 0 && (size < rows || mayBeOneHead)) {
                shuffles.push_back({Kind::Rotary, isForward, size});
            }
        }
    }
    constexpr int64_t mostQueryShares = 128;
    for (const int64_t groups : regroups ? divisorsOf(rows) : Shape()) {
        for (const int64_t shares : groups > 1 ? divisorsOf(rows / groups) : Shape()) {
            for (const bool isForward : {true, false}) {
                if (shares >= 2 && shares - 2 <= mostQueryShares) {
                    shuffles.push_back(
                        {Kind::Regroup, isForward, groups, shares == 2 ? Shape{1, 1} : Shape{shares - 2, 1, 1}});
                }
            }
        }
    }
    return shuffles;
}

/// Rotary permutations of the front or the end of each head.
std::vector<Shuffle> partialRotationsOf(int64_t rows)
{
    std::vector<Shuffle> shuffles;
    for (const int64_t head : divisorsOf(rows)) {
        std::set<int64_t> sizes{head / 2, head / 4};
        for (int64_t size = 4; size < head; size *= 2) {
            sizes.insert(size);
        }
        // A sample would miss a smaller share.
        std::erase_if(sizes, [head](int64_t size) { return size < 4 || size % 2 != 0 || size * 10 < head; });
        for (const int64_t size : sizes) {
            for (const bool isForward : {true, false}) {
                shuffles.push_back({.kind = Kind::Rotary, .isForward = isForward, .number = head, .rotating = size});
                shuffles.push_back(shuffles.back());
                shuffles.back().firstRotating = head - size;
            }
        }
    }
    return shuffles;
}

/// Of equal parts, which may also be grouped on one side.
std::vector<Shuffle> reorderingsOf(int64_t rows)
{
    std::vector<Shuffle> shuffles;
    if (rows % 2 == 0) {
        shuffles.push_back({Kind::SwapHalves});
    }
    for (const int64_t parts : {2, 3, 4}) {
        Shape order(parts);
        std::iota(order.begin(), order.end(), 0);
        while (rows % parts == 0 && std::ranges::next_permutation(order).found) {
            for (const int64_t groups : parts < 4 ? divisorsOf(rows / parts) : Shape{1}) {
                for (const bool isForward : {false, true}) {
                    if (groups > 1 || (parts > 2 && !isForward)) {
                        shuffles.push_back({Kind::Regroup, isForward, groups, Shape(parts, 1), order});
                    }
                }
            }
        }
    }
    return shuffles;
}

/// Keeps the best of the fits that it is shown.
class Contest {
public:
    explicit Contest(Example& example) : m_example(example) {}

    /// Nearly all guesses fail here, on values that were read for the guesses before them.
    bool startsRight(const Fit& fit)
    {
        return fit.source.columns() < shortestTellingRow || mayBeRelated(m_example.rowOf(fit, 0));
    }

    void enter(Fit fit)
    {
        if (!isWon() && m_example.test(fit) && (!m_best || fit.agreement.beats(m_best->agreement))) {
            m_best = std::move(fit);
        }
    }

    /// As it is, and then with the rows of each head permuted or the halves swapped.
    void enterPart(Fit fit)
    {
        if (startsRight(fit)) {
            enter(fit);
            for (const Shuffle& shuffle : isWon() ? std::vector<Shuffle>() : shufflesOf(fit.from.length, false, {})) {
                fit.shuffle = shuffle;
                enter(fit);
            }
            enterPartlyRotated(fit);
        }
        fit.shuffle = {Kind::SwapHalves};
        if (fit.from.length % 2 == 0 && fit.from.groups * fit.to.groups == 1 && startsRight(fit)) {
            enter(fit);
        }
    }

    /// There are many of these, so they are a last resort.
    void enterPartlyRotated(Fit fit)
    {
        const bool isTelling = fit.source.columns() >= shortestTellingRow || fit.from.length >= 4 * shortestTellingRow;
        for (const Shuffle& shuffle :
             isTelling && !m_best ? partialRotationsOf(fit.from.length) : std::vector<Shuffle>()) {
            fit.shuffle = shuffle;
            enter(fit);
        }
    }

    bool isWon() const { return m_best && m_best->agreement.likeness == Likeness::Exact; }
    std::optional<Fit> best() { return std::move(m_best); }

private:
    Example& m_example;
    std::optional<Fit> m_best;
};

/// A part is never a tiny share of the whole.
bool mayBePart(int64_t part, int64_t whole)
{
    constexpr int64_t mostParts = 512;
    return part < whole && whole <= part * mostParts;
}

} // namespace

std::vector<Fit> rearrangements(const Example& example, const Slice& source, const Slice& target)
{
    const Shape given = source.shapeIn(example.from);
    const Shape wanted = target.shapeIn(example.to);
    std::vector<Fit> fits;
    if (elementCount(given) != elementCount(wanted) || elementCount(given) == 0) {
        return fits;
    }
    // Dimensions can be reordered only on the side that has them apart.
    const bool reordersTarget = withoutOnes(wanted).size() > withoutOnes(given).size();
    for (const Shape& order : ordersOf(reordersTarget ? wanted : given)) {
        Fit fit{RowView::flat(example.from, source), RowView::flat(example.to, target)};
        RowView& reordered = reordersTarget ? fit.target : fit.source;
        reordered = {reordersTarget ? example.to : example.from, reordered.slice, order, 0, order.size()};
        fit.from.length = fit.to.length = fit.source.rows;
        if (isReshapeOf(fit.source.sizes, fit.target.sizes)) {
            fits.push_back(fit);
        }
        if (reordersTarget && withoutOnes(given).size() == 2) { // a matrix may be transposed as well
            fit.source = {example.from, source, ordersOf(given)[1], 0, given.size()};
            if (isReshapeOf(fit.source.sizes, fit.target.sizes) && std::ranges::is_sorted(order)) {
                fits.push_back(std::move(fit));
            }
        }
    }
    return fits;
}

std::optional<Fit> fitWhole(Example& example, const Slice& source, const Slice& target)
{
    Contest contest(example);
    for (Fit& fit : rearrangements(example, source, target)) {
        contest.enter(std::move(fit));
    }
    return contest.best();
}

std::optional<Fit> fitShuffled(Example& example, const Slice& source, const Slice& target)
{
    Contest contest(example);
    for (Fit& fit : rowPairs(example, source, target)) {
        if (fit.source.rows != fit.target.rows) {
            continue;
        }
        const int64_t rows = fit.from.length = fit.to.length = fit.source.rows;
        for (const Shuffle& shuffle : contest.startsRight(fit) ? shufflesOf(rows, true, example.to.key(target.tensor))
                                                               : std::vector<Shuffle>()) {
            fit.shuffle = shuffle;
            contest.enter(fit);
        }
        fit.shuffle = {};
        if (contest.startsRight(fit)) {
            contest.enterPartlyRotated(fit);
        }
        for (const Shuffle& shuffle : reorderingsOf(rows)) {
            fit.shuffle = shuffle;
            if (!contest.isWon() && contest.startsRight(fit)) {
                contest.enter(fit);
            }
        }
    }
    return contest.best();
}

std::optional<Fit> fitCut(Example& example, const Slice& source, const Slice& target, const std::set<double>& seams)
{
    Contest contest(example);
    for (Fit& fit : rowPairs(example, source, target)) {
        const int64_t length = fit.to.length = fit.target.rows;
        for (const int64_t groups :
             mayBePart(length, fit.source.rows) ? divisorsOf(std::gcd(length, fit.source.rows)) : Shape()) {
            const int64_t share = length / groups;
            const int64_t stretch = fit.source.rows / groups;
            Shape starts{0, stretch - share, stretch - 2 * share, share, 2 * share};
            for (const double seam : seams) {
                const int64_t row = std::llround(seam * static_cast<double>(stretch));
                starts.insert(starts.end(), {row, row - share});
            }
            std::set<int64_t> tried;
            for (const int64_t start : starts) {
                if (start >= 0 && start + share <= stretch && tried.insert(start).second && !contest.isWon()) {
                    fit.from = {start, length, groups};
                    contest.enterPart(fit);
                }
            }
        }
    }
    return contest.best();
}

std::optional<Fit> fitJoined(Example& example, const Slice& source, const Slice& target, const Fit* before)
{
    Contest contest(example);
    for (Fit& fit : rowPairs(example, source, target)) {
        const int64_t length = fit.from.length = fit.source.rows;
        const int64_t rows = fit.target.rows;
        if (!mayBePart(length, rows) || (before && (before->target.firstDim != fit.target.firstDim ||
                                                    before->target.endDim != fit.target.endDim))) {
            continue;
        }
        const int64_t start = before ? before->to.start + before->to.share() : 0;
        for (const int64_t groups : before ? Shape{before->to.groups} : divisorsOf(std::gcd(length, rows))) {
            fit.to = {start, length, groups};
            if (length % groups == 0 && start + fit.to.share() <= rows / groups && !contest.isWon()) {
                contest.enterPart(fit);
            }
        }
        fit.to = {rows - length, length};
        if (!before && 2 * length > rows && paddingBeside(example, fit)) { // shifted by a few rows
            contest.enter(fit);
        }
    }
    return contest.best();
}

std::optional<Padding> paddingBeside(Example& example, const Fit& fit)
{
    const RowView& view = fit.target;
    const int64_t first = fit.to.start == 0 ? fit.to.length : 0;
    const int64_t last = first + view.rows - fit.to.length - 1;
    bool areZeros = fit.to.groups == 1;
    bool areOneRow = areZeros && first > 0;
    for (int64_t column = 0; column < std::min(view.columns(), shortestTellingRow); ++column) {
        const double value = example.to.at(view.slice.tensor, view.placeOf(first, column));
        const bool isRepeated = value == example.to.at(view.slice.tensor, view.placeOf(last, column));
        areZeros = areZeros && isRepeated && value == 0;
        areOneRow = areOneRow && isRepeated;
    }
    // Whether that row is the mean shows when the rules are checked.
    return areZeros ? Padding::Zeros : areOneRow ? std::optional(Padding::Mean) : std::nullopt;
}

} // namespace ckptscope::learn
