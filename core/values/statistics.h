#pragma once

#include "core/kernels/scans.h"

#include <array>
#include <optional>

namespace ckptscope {

/// Exact counts in bins whose width is a power of two, so that they can be merged as the range grows, and one pass is
/// enough. Bin n holds the values from n × width up to the next.
struct Histogram {
    static constexpr int64_t mostBins = 128;

    double width = 0;
    int64_t firstBin = 0;
    std::array<int64_t, mostBins> counts{};

    /// Up to the last that holds anything.
    int64_t bins() const;
    double edge(int64_t bin) const { return static_cast<double>(firstBin + bin) * width; }
};

/// Of the values added so far. All but `count` and `census` are of the finite ones, in float64.
class Statistics {
public:
    /// Moves the finite values to the front.
    void add(std::span<double> values);
    void add(const Statistics& other);

    int64_t count() const { return m_count; }
    int64_t finite() const { return m_count - m_census.nonFinite(); }
    const kernels::Census& census() const { return m_census; }
    const Histogram& histogram() const { return m_histogram; }

    /// NaN if there is no finite value.
    double mean() const;
    double least() const;
    double most() const;
    /// With Bessel's correction, as torch.std has it; NaN for fewer than two values.
    double deviation() const;
    double norm() const;

private:
    void addMoments(int64_t count, double mean, double squaredDeviations);
    void widenBins(double least, double most, double leastWidth);

    int64_t m_count = 0;
    kernels::Census m_census;
    double m_mean = 0;
    double m_squaredDeviations = 0;
    double m_least = 0;
    double m_most = 0;
    Histogram m_histogram;
};

} // namespace ckptscope
