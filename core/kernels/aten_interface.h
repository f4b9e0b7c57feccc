#pragma once

#include <cstdint>

/// What core and the separately loaded ATen module share: plain data only. Element types go by PyTorch's names.
namespace ckptscope::kernels {

/// Turns codes of shape [outer, channels, inner] into fp32: (code - zero) * scale.
struct Dequantize {
    /// PyTorch rounds at different points for each scheme, and the results differ.
    enum class Scheme { PerTensor, PerChannel, PerChannelFloat };

    Scheme scheme;
    const char* codeType;
    const void* codes;
    int64_t outer;
    int64_t channels;
    int64_t inner;
    const double* scales;
    const double* zeros;
    void* out;
};

/// Adds row `from[i]` of `rows` to row `to[i]` of `out`, for each i in turn.
struct AddRows {
    const char* type;
    int64_t rowLength;
    const void* rows;
    int64_t rowCount;
    void* out;
    int64_t outRowCount;
    const int64_t* from;
    const int64_t* to;
    int64_t count;
};

/// Adds `scale * left @ right` to `out`, which is [rows, columns].
struct AddProduct {
    int64_t rows;
    int64_t rank;
    int64_t columns;
    const double* left;
    const double* right;
    double scale;
    double* out;
};

struct Summary {
    double least = 0;
    double most = 0;
    double mean = 0;
    double squaredDeviations = 0;
};

/// Of at least one value, all of them finite.
struct Summarise {
    const double* values;
    int64_t count;
    Summary* out;
};

/// Adds each value to `out[floor(value / width) - firstBin]`.
struct CountBins {
    const double* values;
    int64_t count;
    double width;
    int64_t firstBin;
    int64_t bins;
    int64_t* out;
};

struct Gap {
    int64_t differing = 0;
    int64_t beyondTolerance = 0;
    double largest = 0;
    double squaredDifference = 0;
    double squaredA = 0;
    double squaredB = 0;
    double product = 0;
};

/// Of at least one pair of values. `difference` is null if `a` is the same as `b`, and may otherwise lose its signs.
struct MeasureGap {
    const double* a;
    const double* b;
    double* difference;
    int64_t count;
    double absoluteTolerance;
    double relativeTolerance;
    Gap* out;
};

/// Each function returns null, or a message that lasts until the thread's next call.
struct AtenInterface {
    int version;
    const char* (*dequantize)(const Dequantize&);
    const char* (*addRows)(const AddRows&);
    const char* (*addProduct)(const AddProduct&);
    const char* (*summarise)(const Summarise&);
    const char* (*countBins)(const CountBins&);
    const char* (*measureGap)(const MeasureGap&);
};

constexpr int atenInterfaceVersion = 3;

} // namespace ckptscope::kernels

extern "C" const ckptscope::kernels::AtenInterface* ckptscope_aten_interface();
