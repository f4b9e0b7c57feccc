#include "core/learn/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptscope::learn {
namespace {

using Values = std::span<const double>;

/// Past this distance two tensors are not one and its fine-tune. Unrelated ones have about 1.4.
constexpr double furthest = 0.6;
constexpr double singleRounding = 0x1p-24;

double meanOf(Values values)
{
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double covarianceOf(Values x, Values y)
{
    const double meanX = meanOf(x);
    const double meanY = meanOf(y);
    return std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0, std::plus(),
                                 [=](double a, double b) { return (a - meanX) * (b - meanY); }) /
           static_cast<double>(x.size());
}

/// The relative error of the narrowest type that holds them all, since an fp32 file may hold widened bf16.
double roundingOf(Values values)
{
    for (const int bits : {8, 11}) {
        const auto fits = [bits](double value) {
            int exponent = 0;
            const double scaled = std::ldexp(std::frexp(value, &exponent), bits);
            return !std::isfinite(value) || scaled == std::trunc(scaled);
        };
        if (std::ranges::all_of(values, fits)) {
            return std::ldexp(1, -bits);
        }
    }
    return singleRounding;
}

bool areEqualButForRounding(Values given, Values wanted, double givenRounding, bool isComputed)
{
    const double wantedRounding = roundingOf(wanted);
    const double rounding = std::max(givenRounding, wantedRounding);
    constexpr double halfsSmallestStep = 0x1p-24;
    double slack = rounding > singleRounding ? halfsSmallestStep : 0;
    double share = givenRounding == wantedRounding && rounding > singleRounding ? 0 : rounding;
    if (isComputed) {
        const double largest = std::abs(std::ranges::max(wanted, {}, [](double value) { return std::abs(value); }));
        share = 2 * wantedRounding;
        slack += 8 * singleRounding * (std::isfinite(largest) ? largest : 0);
    }
    return std::ranges::equal(given, wanted, [=](double x, double y) {
        return x == y || (std::isnan(x) && std::isnan(y)) ||
               (std::isfinite(x - y) && std::abs(x - y) <= share * std::max(std::abs(x), std::abs(y)) + slack);
    });
}

/// Whether some values are unrelated while the rest agree, as when only a part of the rows was rearranged.
bool agreeOnlyInPart(std::vector<double> differences, double spread)
{
    const auto middle = differences.begin() + std::ssize(differences) / 2;
    std::ranges::nth_element(differences, middle);
    const double far = std::max(7 * *middle, 0.5 * spread);
    const auto strays = std::ranges::count_if(differences, [far](double each) { return each > far; });
    // Among values that are otherwise untouched, even one is too many.
    return strays * 40 > std::ssize(differences) || (strays > 0 && *middle == 0);
}

/// Near this number, with the simplest first.
std::vector<double> plainNumbersNear(double number)
{
    std::vector<double> numbers{std::round(number),
                                std::copysign(std::exp2(std::round(std::log2(std::abs(number)))), number)};
    for (const double denominator : {2, 3, 4, 6, 8, 10, 20, 16, 32, 64}) {
        numbers.push_back(std::round(number * denominator) / denominator);
    }
    const double sign = number < 0 ? -1 : 1;
    numbers.push_back(sign * std::sqrt(std::round(number * number)));
    numbers.push_back(sign / std::sqrt(std::round(1 / (number * number))));
    for (int digits = 1; digits <= 9; ++digits) {
        numbers.push_back(std::stod(fmt::format("{:.{}g}", number, digits)));
    }
    std::erase_if(numbers, [](double each) { return !std::isfinite(each); });
    return numbers;
}

std::optional<Agreement> exactAffine(const Samples& samples, double slope, std::span<const int64_t> shape)
{
    std::vector<double> factors = plainNumbersNear(slope);
    for (const int64_t size : shape) { // within the rounding of bf16, a root passes for some fraction too
        factors.insert(factors.begin() + 2,
                       {std::copysign(std::sqrt(size), slope), std::copysign(1 / std::sqrt(size), slope)});
    }
    for (const double multiply : factors) {
        if (std::abs(multiply - slope) > 0.05 * std::abs(slope)) {
            continue;
        }
        const double offset = meanOf(samples.wanted) - multiply * meanOf(samples.given);
        std::vector<double> adds = plainNumbersNear(std::abs(offset) > 1e-30 ? offset : 0);
        adds.insert(adds.begin(), 0);
        for (const double add : adds) {
            const Agreement agreement = agreementOf(samples, {.multiply = multiply, .add = add + 0.0});
            if (agreement.likeness == Likeness::Exact) {
                return agreement;
            }
        }
    }
    return std::nullopt;
}

} // namespace

double Arithmetic::operator()(double value) const
{
    return kind == Kind::Affine ? value * multiply + add : kind == Kind::NegExp ? -std::exp(value) : std::log(-value);
}

Json Arithmetic::rule() const
{
    return kind == Kind::Affine ? Json{{"rule", "affine"}, {"multiply", multiply}, {"add", add}}
                                : Json{{"rule", "neg-exp"}, {"inverse", kind == Kind::LogOfNegative}};
}

bool Agreement::beats(const Agreement& other) const
{
    if (likeness != other.likeness) {
        return likeness < other.likeness;
    }
    if (likeness == Likeness::Exact || likeness == Likeness::Uniform) {
        return arithmetic.changesNothing() && !other.arithmetic.changesNothing();
    }
    return distance < 0.9 * other.distance;
}

bool isUniform(Values values)
{
    const auto [least, most] = std::ranges::minmax(values);
    // One number alone says something, unless it is a round one.
    return values.size() == 1 ? least == std::trunc(least) : least == most;
}

Agreement agreementOf(const Samples& samples, const Arithmetic& arithmetic, bool isComputed)
{
    std::vector<double> given(samples.given.size());
    std::ranges::transform(samples.given, given.begin(), arithmetic);
    const Values wanted = samples.wanted;
    Agreement agreement{.arithmetic = arithmetic};
    if (areEqualButForRounding(given, wanted, roundingOf(samples.given), isComputed || !arithmetic.changesNothing())) {
        const bool isFlat = isUniform(wanted) || isUniform(samples.given);
        return {isFlat ? Likeness::Uniform : Likeness::Exact, 0, arithmetic};
    }
    std::vector<double> differences(given.size());
    std::ranges::transform(given, wanted, differences.begin(), [](double x, double y) { return std::abs(x - y); });
    const auto count = static_cast<double>(given.size());
    const double spread = std::sqrt(covarianceOf(wanted, wanted));
    agreement.gap =
        std::sqrt(std::inner_product(differences.begin(), differences.end(), differences.begin(), 0.0) / count);
    const double distance = agreement.gap / spread;
    if (!std::isfinite(distance)) {
        return agreement;
    }
    agreement.distance = distance;
    // A few values come close by chance.
    const double bound = std::min(furthest, std::pow(1e-7, 1 / std::max(count - 2, 1.0)));
    if (distance <= bound && !agreeOnlyInPart(std::move(differences), spread) &&
        !differByFactor({given, samples.wanted})) {
        agreement.likeness = Likeness::Close;
    }
    return agreement;
}

Agreement bestAgreementOf(const Samples& samples, std::span<const int64_t> shape)
{
    Agreement best = agreementOf(samples);
    if (best.likeness == Likeness::Exact || best.likeness == Likeness::Uniform) {
        return best;
    }
    std::vector<Arithmetic> usual{
        {.add = 1}, {.add = -1}, {Arithmetic::Kind::NegExp}, {Arithmetic::Kind::LogOfNegative}};
    if (isUniform(samples.given) && isUniform(samples.wanted)) { // only a norm that is stored minus one is likely
        const Agreement offset = agreementOf(samples, {.add = samples.wanted[0] - samples.given[0]});
        return std::abs(offset.arithmetic.add) == 1 ? offset : best;
    }
    const double spread = covarianceOf(samples.given, samples.given);
    const double slope = covarianceOf(samples.given, samples.wanted) / spread;
    const double explained = slope * slope * spread / covarianceOf(samples.wanted, samples.wanted);
    if (samples.given.size() >= 6 && explained > 0.98 && std::abs(slope) < 1e30 && std::abs(slope) > 1e-30) {
        // Within the rounding of bf16, a light fine-tune would pass for a factor next to 1.
        if (const auto exact = exactAffine(samples, slope, shape);
            exact && (best.likeness != Likeness::Close ||
                      best.distance > 8 * std::max(roundingOf(samples.given), roundingOf(samples.wanted)))) {
            return *exact;
        }
    }
    if (shape.size() > 1 && explained > 0.7) {
        std::vector<double> factors{std::exp2(std::round(2 * std::log2(std::abs(slope))) / 2)};
        for (const int64_t size : shape) {
            factors.insert(factors.end(), {std::sqrt(size), 1 / std::sqrt(size)});
        }
        for (const double factor : factors) {
            if (std::abs(std::abs(slope) / factor - 1) < 0.03) {
                usual.push_back({.multiply = std::copysign(factor, slope)});
            }
        }
    }
    for (const Arithmetic& arithmetic : usual) {
        if (const Agreement other = agreementOf(samples, arithmetic);
            other.likeness != Likeness::Uniform && other.distance < 0.5 * best.distance) {
            best = other;
        }
    }
    return best;
}

bool mayBeRelated(const Samples& samples)
{
    const double given = covarianceOf(samples.given, samples.given);
    const double wanted = covarianceOf(samples.wanted, samples.wanted);
    if (isUniform(samples.given) || isUniform(samples.wanted) || !std::isfinite(given + wanted)) {
        return isUniform(samples.given) == isUniform(samples.wanted);
    }
    return std::abs(covarianceOf(samples.given, samples.wanted)) > 0.65 * std::sqrt(given * wanted);
}

bool differByFactor(const Samples& samples)
{
    const Values x = samples.given;
    const double factor = std::inner_product(x.begin(), x.end(), samples.wanted.begin(), 0.0) /
                          std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
    return x.size() >= 6 && std::abs(factor - 1) > 0.15 && differByRowFactors(samples, x.size());
}

bool differByRowFactors(const Samples& samples, size_t runLength)
{
    double before = 0;
    double after = 0;
    for (size_t first = 0; first + runLength <= samples.given.size(); first += runLength) {
        const Values x = Values(samples.given).subspan(first, runLength);
        const Values y = Values(samples.wanted).subspan(first, runLength);
        const double square = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
        const double factor = square > 0 ? std::inner_product(x.begin(), x.end(), y.begin(), 0.0) / square : 1;
        for (size_t place = 0; place < runLength; ++place) {
            before += std::pow(y[place] - x[place], 2);
            after += std::pow(y[place] - factor * x[place], 2);
        }
    }
    return after < 0.15 * before;
}

} // namespace ckptscope::learn
