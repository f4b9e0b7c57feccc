#pragma once

#include "../checks.h"
#include "core/values/checksums.h"
#include "core/values/compare.h"
#include "core/values/health.h"
#include "core/values/heatmap.h"
#include "core/values/numbers.h"
#include "core/values/slabs.h"
#include "core/values/statistics.h"
#include "core/values/survey.h"

namespace ckptscope {

inline void checkValues()
{
    // checksums.h
    hasFunction<void(const Contents&, const std::vector<NamedTensor>&, const Work&, Health&)>(checkFiles);

    // compare.h
    startsWithFields<Tolerance, double, double>(&Tolerance::absolute, &Tolerance::relative);
    static_assert(std::equality_comparable<Tolerance>);
    startsWithFields<Change, int64_t, int64_t, int64_t, int64_t, double, double, double, double, double>(
        &Change::count, &Change::differing, &Change::beyondTolerance, &Change::nonFinite, &Change::largestFinite,
        &Change::squaredDifference, &Change::squaredA, &Change::squaredB, &Change::product);
    hasMethod<bool() const>(&Change::isIdentical);
    hasMethod<double() const>(&Change::largest);
    hasMethod<double() const>(&Change::relative);
    hasMethod<double() const>(&Change::cosine);
    hasMethod<std::string_view() const>(&Change::symbol);
    hasMethod<Change&(const Change&)>(&Change::operator+=);
    startsWithFields<TensorChange, size_t, Change, std::string>(&TensorChange::target, &TensorChange::change,
                                                                &TensorChange::failure);
    startsWithFields<LayerChange, std::string, Change, std::vector<size_t>, int64_t>(
        &LayerChange::name, &LayerChange::change, &LayerChange::targets, &LayerChange::notCompared);
    hasMethod<std::string() const>(&LayerChange::text);
    hasFunction<void(const Plan&)>(requireValues);
    hasFunction<std::vector<TensorChange>(const Plan&, Tolerance, const Work&,
                                          const std::function<void(const TensorChange&)>&)>(compareValues);
    hasFunction<std::vector<LayerChange>(const Plan&, const std::vector<TensorChange>&)>(changesByLayer);
    hasFunction<std::string(const Plan&)>(notComparedText);
    hasFunction<std::string(double)>(cosineText);
    static_assert(std::same_as<decltype(ChangeTally::identical), int64_t>);
    static_assert(std::same_as<decltype(ChangeTally::withinTolerance), int64_t>);
    static_assert(std::same_as<decltype(ChangeTally::different), int64_t>);
    static_assert(std::same_as<decltype(ChangeTally::failed), int64_t>);
    hasConstructor<ChangeTally, const std::vector<TensorChange>&>();
    hasMethod<std::string() const>(&ChangeTally::text);

    // health.h
    startsWithFields<HealthEntry, HealthEntry::Kind, bool, std::string, std::vector<std::string>, std::string>(
        &HealthEntry::kind, &HealthEntry::isProblem, &HealthEntry::text, &HealthEntry::keys, &HealthEntry::file);
    static_assert(countsFromZero(HealthEntry::Kind::File, HealthEntry::Kind::Checksum, HealthEntry::Kind::Unreadable,
                                 HealthEntry::Kind::NonFinite, HealthEntry::Kind::Masters, HealthEntry::Kind::AllZero,
                                 HealthEntry::Kind::NotSaved, HealthEntry::Kind::Unverified,
                                 HealthEntry::Kind::Warning));
    hasFunction<std::string_view(HealthEntry::Kind)>(idOf);
    startsWithFields<Health, std::vector<HealthEntry>, int64_t, int64_t, int64_t, int64_t>(
        &Health::entries, &Health::files, &Health::checksums, &Health::tensors, &Health::masters);
    hasMethod<int64_t() const>(&Health::problems);
    hasMethod<std::string() const>(&Health::coverage);
    hasFunction<Health(const Checkpoint&, const Work&)>(checkHealth);
    hasFunction<std::optional<Health>(const Error&, const std::filesystem::path&)>(healthOfFailure);

    // heatmap.h
    startsWithFields<Extent, int64_t, int64_t>(&Extent::rows, &Extent::columns);
    static_assert(std::equality_comparable<Extent>);
    startsWithFields<Region, Extent, Extent>(&Region::start, &Region::size);
    static_assert(std::equality_comparable<Region>);
    hasFunction<Extent(const Shape&)>(matrixOf);
    startsWithFields<Heatmap::Cell, double, int64_t>(&Heatmap::Cell::value, &Heatmap::Cell::place);
    hasConstructor<Heatmap, Extent, Region, Extent>();
    hasMethod<void(int64_t, std::span<const double>)>(&Heatmap::add);
    hasMethod<const Region&() const>(&Heatmap::region);
    hasMethod<Extent() const>(&Heatmap::cells);
    hasMethod<Extent() const>(&Heatmap::cellSize);
    hasMethod<const Heatmap::Cell&(int64_t, int64_t) const>(&Heatmap::at);
    hasMethod<double() const>(&Heatmap::reach);

    // numbers.h
    hasFunction<Tensor(const Tensor&)>(asReal);
    hasFunction<Tensor(const Tensor&, const Tensor&)>(differenceOf);
    static_assert(hasNames(Numbers::blockSize));
    hasMethod<void(const Recipe&, int64_t, int64_t)>(&Numbers::read);
    hasMethod<void(const Recipe&, const Box&)>(&Numbers::read);
    hasMethod<int64_t() const>(&Numbers::count);
    hasMethod<DType() const>(&Numbers::dtype);
    hasMethod<std::span<const std::byte>() const>(&Numbers::bytes);
    hasMethod<std::span<double>(int64_t)>(&Numbers::block);
    hasMethod<kernels::Census()>(&Numbers::census);
    hasMethod<bool() const>(&Numbers::isWideInteger);
    hasMethod<long double(int64_t) const>(&Numbers::at);
    hasMethod<std::string(int64_t) const>(&Numbers::textAt);
    hasFunction<void(const Numbers&, const Numbers&, int64_t, std::span<const double>, std::span<const double>,
                     double*)>(subtract);
    hasFunction<Shape(const Shape&, int64_t)>(indexAt);
    hasFunction<std::string(const Shape&)>(indexText);
    hasFunction<std::string(double)>(numberText);

    // slabs.h
    startsWithFields<Work, unsigned int, std::stop_token, std::function<void(double)>>(&Work::threads, &Work::stop,
                                                                                       &Work::progress);
    hasMethod<Work(double, double) const>(&Work::stage);
    startsWithFields<Slicing, int64_t, int64_t>(&Slicing::count, &Slicing::slabLength);
    startsWithFields<Slab, size_t, int64_t, int64_t>(&Slab::item, &Slab::first, &Slab::count);
    hasFunction<void(const std::vector<Slicing>&, const Work&, const std::function<void(const Slab&, unsigned int)>&)>(
        forEachSlab);

    // statistics.h
    startsWithFields<Histogram, double, int64_t, std::array<int64_t, 128>>(&Histogram::width, &Histogram::firstBin,
                                                                           &Histogram::counts);
    static_assert(hasNames(Histogram::mostBins));
    hasMethod<int64_t() const>(&Histogram::bins);
    hasMethod<double(int64_t) const>(&Histogram::edge);
    hasMethod<void(std::span<double>)>(&Statistics::add);
    hasMethod<void(const Statistics&)>(&Statistics::add);
    hasMethod<int64_t() const>(&Statistics::count);
    hasMethod<int64_t() const>(&Statistics::finite);
    hasMethod<const kernels::Census&() const>(&Statistics::census);
    hasMethod<const Histogram&() const>(&Statistics::histogram);
    hasMethod<double() const>(&Statistics::mean);
    hasMethod<double() const>(&Statistics::least);
    hasMethod<double() const>(&Statistics::most);
    hasMethod<double() const>(&Statistics::deviation);
    hasMethod<double() const>(&Statistics::norm);

    // survey.h
    startsWithFields<Survey, Statistics, Heatmap, double>(&Survey::statistics, &Survey::heatmap, &Survey::share);
    startsWithFields<SurveyOptions, Extent, std::optional<Region>, bool, std::function<void(const Survey&)>>(
        &SurveyOptions::mostCells, &SurveyOptions::region, &SurveyOptions::withStatistics, &SurveyOptions::partial);
    hasFunction<Survey(const Tensor&, const SurveyOptions&, const Work&)>(surveyOf);
}

} // namespace ckptscope
