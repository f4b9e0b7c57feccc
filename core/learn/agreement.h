#pragma once

#include "core/text/json.h"

#include <span>

/// How two lists of values relate, which were sampled at places that should correspond.
namespace ckptscope::learn {

struct Samples {
    std::vector<double> given{};
    std::vector<double> wanted{};
};

/// What is done to each value on its way.
struct Arithmetic {
    enum class Kind : uint8_t { Affine, NegExp, LogOfNegative };

    Kind kind = Kind::Affine;
    double multiply = 1;
    double add = 0;

    double operator()(double value) const;
    bool changesNothing() const { return *this == Arithmetic(); }
    /// Without its pattern.
    Json rule() const;
    bool operator==(const Arithmetic&) const = default;
};

/// From the best to the worst.
enum class Likeness : uint8_t {
    /// Equal, but for the rounding of the narrower type.
    Exact,
    /// As a light fine-tune leaves them.
    Close,
    /// Equal, but all one value, as in a fresh norm or bias, which proves nothing.
    Uniform,
    /// Unlike, but by no more than the fine-tuning has moved other tensors. Only a search finds this.
    Drifted,
    Different,
};

struct Agreement {
    Likeness likeness = Likeness::Different;
    /// The root mean square of the differences, over the spread of the wanted values.
    double distance = 1e9;
    Arithmetic arithmetic{};
    /// The root mean square of the differences.
    double gap = 0;

    bool isEvidence() const { return likeness <= Likeness::Close; }
    /// By a margin, so that of two that are about as good the one that was tried first stays.
    bool beats(const Agreement& other) const;
};

/// With `isComputed`, the given values may also differ by the rounding of a few operations.
Agreement agreementOf(const Samples& samples, const Arithmetic& arithmetic = {}, bool isComputed = false);
/// Under the simplest arithmetic that explains them. A factor is taken from noisy values only if it is a usual one for
/// a tensor of this shape.
Agreement bestAgreementOf(const Samples& samples, std::span<const int64_t> shape);

/// A quick test that lets through all that bestAgreementOf would accept, and few others.
bool mayBeRelated(const Samples& samples);
bool isUniform(std::span<const double> values);
/// Whether a factor for each run of this length explains most of the difference. Fine-tuning does not look like that.
bool differByRowFactors(const Samples& samples, size_t runLength);
/// The same for one factor that is far from 1.
bool differByFactor(const Samples& samples);

} // namespace ckptscope::learn
