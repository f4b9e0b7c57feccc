#pragma once

#include "../checks.h"
#include "core/kernels/aten.h"
#include "core/kernels/aten_interface.h"
#include "core/kernels/casts.h"
#include "core/kernels/scans.h"

namespace ckptscope::kernels {

inline void checkKernels()
{
    // aten.h
    hasFunction<void(std::filesystem::path)>(setAtenModulePath);
    hasFunction<void()>(loadAten);
    hasFunction<void(const Dequantize&)>(run);
    hasFunction<void(const AddRows&)>(run);
    hasFunction<void(const AddProduct&)>(run);
    hasFunction<void(const Summarise&)>(run);
    hasFunction<void(const CountBins&)>(run);
    hasFunction<void(const MeasureGap&)>(run);

    // aten_interface.h
    startsWithFields<Dequantize, Dequantize::Scheme, const char*, const void*, int64_t, int64_t, int64_t, const double*,
                     const double*, void*>(&Dequantize::scheme, &Dequantize::codeType, &Dequantize::codes,
                                           &Dequantize::outer, &Dequantize::channels, &Dequantize::inner,
                                           &Dequantize::scales, &Dequantize::zeros, &Dequantize::out);
    static_assert(countsFromZero(Dequantize::Scheme::PerTensor, Dequantize::Scheme::PerChannel,
                                 Dequantize::Scheme::PerChannelFloat));
    startsWithFields<AddRows, const char*, int64_t, const void*, int64_t, void*, int64_t, const int64_t*,
                     const int64_t*, int64_t>(&AddRows::type, &AddRows::rowLength, &AddRows::rows, &AddRows::rowCount,
                                              &AddRows::out, &AddRows::outRowCount, &AddRows::from, &AddRows::to,
                                              &AddRows::count);
    startsWithFields<AddProduct, int64_t, int64_t, int64_t, const double*, const double*, double, double*>(
        &AddProduct::rows, &AddProduct::rank, &AddProduct::columns, &AddProduct::left, &AddProduct::right,
        &AddProduct::scale, &AddProduct::out);
    startsWithFields<Summary, double, double, double, double>(&Summary::least, &Summary::most, &Summary::mean,
                                                              &Summary::squaredDeviations);
    startsWithFields<Summarise, const double*, int64_t, Summary*>(&Summarise::values, &Summarise::count,
                                                                  &Summarise::out);
    startsWithFields<CountBins, const double*, int64_t, double, int64_t, int64_t, int64_t*>(
        &CountBins::values, &CountBins::count, &CountBins::width, &CountBins::firstBin, &CountBins::bins,
        &CountBins::out);
    startsWithFields<Gap, int64_t, int64_t, double, double, double, double, double>(
        &Gap::differing, &Gap::beyondTolerance, &Gap::largest, &Gap::squaredDifference, &Gap::squaredA, &Gap::squaredB,
        &Gap::product);
    startsWithFields<MeasureGap, const double*, const double*, double*, int64_t, double, double, Gap*>(
        &MeasureGap::a, &MeasureGap::b, &MeasureGap::difference, &MeasureGap::count, &MeasureGap::absoluteTolerance,
        &MeasureGap::relativeTolerance, &MeasureGap::out);
    startsWithFields<AtenInterface, int, const char* (*)(const Dequantize&), const char* (*)(const AddRows&),
                     const char* (*)(const AddProduct&), const char* (*)(const Summarise&),
                     const char* (*)(const CountBins&), const char* (*)(const MeasureGap&)>(
        &AtenInterface::version, &AtenInterface::dequantize, &AtenInterface::addRows, &AtenInterface::addProduct,
        &AtenInterface::summarise, &AtenInterface::countBins, &AtenInterface::measureGap);
    static_assert(hasNames(atenInterfaceVersion));

    // casts.h
    static_assert(countsFromZero(FloatType::F64, FloatType::F32, FloatType::F16, FloatType::BF16, FloatType::E4M3,
                                 FloatType::E5M2, FloatType::E4M3Fnuz, FloatType::E5M2Fnuz, FloatType::E8M0));
    hasFunction<void(FloatType, const std::byte*, std::byte*, size_t)>(toFloat32);
    hasFunction<void(FloatType, const std::byte*, std::byte*, size_t)>(fromFloat32);
    hasFunction<size_t(FloatType, const std::byte*, size_t)>(countInfinities);

    // scans.h
    startsWithFields<Census, int64_t, int64_t, int64_t>(&Census::nans, &Census::infinities, &Census::zeros);
    hasMethod<int64_t() const>(&Census::nonFinite);
    hasMethod<Census&(const Census&)>(&Census::operator+=);
    hasFunction<Census(std::span<const float>)>(censusOf);
    hasFunction<Census(std::span<const double>)>(censusOf);
    hasFunction<size_t(std::span<const double>)>(placeOfExtreme);
}

} // namespace ckptscope::kernels
