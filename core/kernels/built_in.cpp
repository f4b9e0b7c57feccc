#include "core/kernels/built_in.h"

#include "core/io/little_endian.h"
#include "core/kernels/halves.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <string_view>

namespace ckptscope::kernels {
namespace built_in {
namespace {

constexpr const char* unknownType = "no arithmetic on this type";

/// Calls `visit` with a value of the type, and returns whether there is such a one.
template <typename Visit>
bool withInteger(std::string_view type, Visit visit)
{
    const auto is = [&](std::string_view name, auto value) { return type == name && (visit(value), true); };
    return is("int64", int64_t()) || is("int32", int32_t()) || is("int16", int16_t()) || is("int8", int8_t()) ||
           is("uint8", uint8_t());
}

template <typename Visit>
bool withNumber(std::string_view type, Visit visit)
{
    const auto is = [&](std::string_view name, auto value) { return type == name && (visit(value), true); };
    return withInteger(type, visit) || is("bool", bool()) || is("float64", double()) || is("float32", float()) ||
           is("float16", Half()) || is("bfloat16", BFloat16()) || is("complex64", std::complex<float>()) ||
           is("complex128", std::complex<double>());
}

template <typename Value>
void store(void* values, int64_t index, Value value)
{
    std::memcpy(static_cast<std::byte*>(values) + index * sizeof value, &value, sizeof value);
}

template <typename Value>
Value load(const void* values, int64_t index)
{
    return loadAt<Value>(static_cast<const std::byte*>(values), index);
}

template <typename Code, typename Difference, typename Product>
void dequantizeAs(const Dequantize& job)
{
    for (int64_t row = 0; row < job.outer * job.channels; ++row) {
        const auto zero = static_cast<Difference>(job.zeros[row % job.channels]);
        const auto scale = static_cast<Product>(job.scales[row % job.channels]);
        for (int64_t index = row * job.inner; index < (row + 1) * job.inner; ++index) {
            const Difference difference = static_cast<Difference>(load<Code>(job.codes, index)) - zero;
            store(job.out, index, static_cast<float>(static_cast<Product>(difference) * scale));
        }
    }
}

const char* dequantize(const Dequantize& job)
{
    const auto run = [&job]<typename Code>(Code /*type*/) {
        switch (job.scheme) {
        case Dequantize::Scheme::PerTensor: return dequantizeAs<Code, double, float>(job);
        case Dequantize::Scheme::PerChannel: return dequantizeAs<Code, float, double>(job);
        case Dequantize::Scheme::PerChannelFloat: return dequantizeAs<Code, float, float>(job);
        }
    };
    return withInteger(job.codeType, run) ? nullptr : unknownType;
}

template <typename Value>
Value sumOf(Value first, Value second)
{
    if constexpr (std::same_as<Value, bool>) {
        return first || second;
    } else if constexpr (std::integral<Value>) {
        return static_cast<Value>(static_cast<uint64_t>(first) + static_cast<uint64_t>(second));
    } else if constexpr (sizeof(Value) == 2) {
        return Value(static_cast<float>(first) + static_cast<float>(second));
    } else {
        return first + second;
    }
}

const char* addRows(const AddRows& job)
{
    for (int64_t i = 0; i < job.count; ++i) {
        if (job.from[i] < 0 || job.from[i] >= job.rowCount || job.to[i] < 0 || job.to[i] >= job.outRowCount) {
            return "an index is out of range";
        }
    }
    const auto run = [&job]<typename Value>(Value /*type*/) {
        using Stored = std::conditional_t<std::same_as<Value, bool>, uint8_t, Value>; // a file's bool may be any byte
        for (int64_t i = 0; i < job.count; ++i) {
            for (int64_t column = 0; column < job.rowLength; ++column) {
                const int64_t place = job.to[i] * job.rowLength + column;
                store(job.out, place,
                      sumOf<Value>(load<Stored>(job.out, place),
                                   load<Stored>(job.rows, job.from[i] * job.rowLength + column)));
            }
        }
    };
    return withNumber(job.type, run) ? nullptr : unknownType;
}

const char* addProduct(const AddProduct& job)
{
    for (int64_t row = 0; row < job.rows; ++row) {
        for (int64_t column = 0; column < job.columns; ++column) {
            double sum = 0;
            for (int64_t inner = 0; inner < job.rank; ++inner) {
                sum += job.left[row * job.rank + inner] * job.right[inner * job.columns + column];
            }
            job.out[row * job.columns + column] += job.scale * sum;
        }
    }
    return nullptr;
}

const char* summarise(const Summarise& job)
{
    Summary summary{job.values[0], job.values[0]};
    for (int64_t i = 0; i < job.count; ++i) {
        summary.least = std::min(summary.least, job.values[i]);
        summary.most = std::max(summary.most, job.values[i]);
        summary.mean += job.values[i];
    }
    summary.mean /= static_cast<double>(job.count);
    for (int64_t i = 0; i < job.count; ++i) {
        summary.squaredDeviations += (job.values[i] - summary.mean) * (job.values[i] - summary.mean);
    }
    *job.out = summary;
    return nullptr;
}

const char* countBins(const CountBins& job)
{
    for (int64_t i = 0; i < job.count; ++i) {
        const double bin = std::floor(job.values[i] / job.width) - static_cast<double>(job.firstBin);
        ++job.out[static_cast<int64_t>(std::fmin(std::fmax(bin, 0), static_cast<double>(job.bins - 1)))];
    }
    return nullptr;
}

const char* measureGap(const MeasureGap& job)
{
    Gap gap;
    const double* a = job.difference ? job.a : job.b;
    for (int64_t i = 0; i < job.count; ++i) {
        const double distance = job.difference ? std::abs(job.difference[i]) : 0;
        gap.largest = std::isnan(distance) ? distance : std::max(gap.largest, distance);
        gap.squaredDifference += distance * distance;
        gap.squaredA += a[i] * a[i];
        gap.squaredB += job.b[i] * job.b[i];
        gap.product += a[i] * job.b[i];
        gap.differing += distance != 0 ? 1 : 0;
        gap.beyondTolerance += distance > std::abs(job.b[i]) * job.relativeTolerance + job.absoluteTolerance ? 1 : 0;
    }
    if (job.absoluteTolerance <= 0 && job.relativeTolerance <= 0) {
        gap.beyondTolerance = gap.differing;
    }
    *job.out = gap;
    return nullptr;
}

} // namespace
} // namespace built_in

const AtenInterface& builtInArithmetic()
{
    static constexpr AtenInterface loops{atenInterfaceVersion, built_in::dequantize, built_in::addRows,
                                         built_in::addProduct, built_in::summarise,  built_in::countBins,
                                         built_in::measureGap};
    return loops;
}

} // namespace ckptscope::kernels
