#include "core/values/statistics.h"

#include "core/kernels/aten.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ckptscope {
namespace {

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

int64_t binOf(double value, double width)
{
    return static_cast<int64_t>(std::floor(value / width));
}

/// Adds the counts of a histogram whose bins are no wider.
void pour(const Histogram& from, Histogram& into)
{
    const int shift = std::min(std::ilogb(into.width) - std::ilogb(from.width), 63);
    for (int64_t bin = 0, bins = from.bins(); bin < bins; ++bin) {
        // Clamped, because a tiny negative value divided by a vast width underflows to the bin of zero.
        const int64_t place = ((from.firstBin + bin) >> shift) - into.firstBin;
        into.counts[std::clamp<int64_t>(place, 0, Histogram::mostBins - 1)] += from.counts[bin];
    }
}

} // namespace

int64_t Histogram::bins() const
{
    int64_t used = std::ssize(counts);
    while (used > 0 && counts[used - 1] == 0) {
        --used;
    }
    return used;
}

void Statistics::add(std::span<double> values)
{
    const kernels::Census census = kernels::censusOf(values);
    if (census.nonFinite() > 0) {
        const auto rest = std::ranges::remove_if(values, [](double value) { return !std::isfinite(value); });
        values = values.first(values.size() - rest.size());
    }
    if (!values.empty()) {
        kernels::Summary summary;
        kernels::run(kernels::Summarise{values.data(), std::ssize(values), &summary});
        widenBins(summary.least, summary.most, 0);
        addMoments(std::ssize(values), summary.mean, summary.squaredDeviations);
        kernels::run(kernels::CountBins{values.data(), std::ssize(values), m_histogram.width, m_histogram.firstBin,
                                        Histogram::mostBins, m_histogram.counts.data()});
    }
    m_count += std::ssize(values) + census.nonFinite();
    m_census += census;
}

void Statistics::add(const Statistics& other)
{
    if (other.finite() > 0) {
        widenBins(other.m_least, other.m_most, other.m_histogram.width);
        addMoments(other.finite(), other.m_mean, other.m_squaredDeviations);
        pour(other.m_histogram, m_histogram);
    }
    m_count += other.m_count;
    m_census += other.m_census;
}

/// Chan's update, which keeps a small deviation around a large mean.
void Statistics::addMoments(int64_t count, double mean, double squaredDeviations)
{
    const double share = static_cast<double>(count) / static_cast<double>(finite() + count);
    const double step = mean - m_mean;
    m_mean += step * share;
    m_squaredDeviations += squaredDeviations + static_cast<double>(finite()) * share * step * step;
}

void Statistics::widenBins(double least, double most, double leastWidth)
{
    m_least = finite() > 0 ? std::min(m_least, least) : least;
    m_most = finite() > 0 ? std::max(m_most, most) : most;
    // No narrower than this, so that a bin's number is an exact integer.
    const int finest = std::ilogb(std::max({-m_least, m_most, 0x1p-960})) - 52;
    double width = std::max({m_histogram.width, leastWidth, std::ldexp(1.0, finest)});
    while (binOf(m_most, width) - binOf(m_least, width) >= Histogram::mostBins) {
        width *= 2;
    }
    Histogram wider{width, binOf(m_least, width)};
    if (finite() > 0) {
        pour(m_histogram, wider);
    }
    m_histogram = wider;
}

double Statistics::mean() const
{
    return finite() > 0 ? m_mean : notANumber;
}

double Statistics::least() const
{
    return finite() > 0 ? m_least : notANumber;
}

double Statistics::most() const
{
    return finite() > 0 ? m_most : notANumber;
}

double Statistics::deviation() const
{
    return finite() > 1 ? std::sqrt(m_squaredDeviations / static_cast<double>(finite() - 1)) : notANumber;
}

double Statistics::norm() const
{
    return std::hypot(std::sqrt(m_squaredDeviations), m_mean * std::sqrt(static_cast<double>(finite())));
}

} // namespace ckptscope
