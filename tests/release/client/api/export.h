#pragma once

#include "../checks.h"
#include "core/export/destination.h"
#include "core/export/export.h"
#include "core/export/file_writer.h"
#include "core/export/float8_scales.h"
#include "core/export/folder_layout.h"
#include "core/export/hazards.h"
#include "core/export/layout.h"
#include "core/export/lightning.h"
#include "core/export/manifest.h"
#include "core/export/npy.h"
#include "core/export/options.h"
#include "core/export/selection.h"
#include "core/export/summary.h"
#include "core/export/verify.h"

namespace ckptscope {

inline void checkExport()
{
    // destination.h
    hasFunction<std::filesystem::path(const ExportOptions&)>(targetOf);
    hasFunction<bool(const ExportOptions&)>(outputExists);
    hasFunction<std::vector<std::filesystem::path>(const Plan&, const ExportOptions&)>(inputsOf);
    hasFunction<void(const std::filesystem::path&, const std::vector<std::filesystem::path>&)>(refuseOverwritingInput);
    hasFunction<void(const ExportOptions&, const std::vector<std::filesystem::path>&)>(checkDestination);
    hasConstructor<ReplacedWeights, const ExportOptions&>();
    hasMethod<void(const std::stop_token&)>(&ReplacedWeights::requireUnchanged);
    hasFunction<std::optional<std::string>(const ExportOptions&, const std::vector<std::filesystem::path>&)>(
        shadowingWarning);
    hasFunction<void(const std::filesystem::path&, int64_t)>(checkFreeSpace);

    // export.h
    startsWithFields<ExportJob, ExportOptions, OutputFormat, Selection, std::vector<FileLayout>,
                     std::vector<std::filesystem::path>>(&ExportJob::options, &ExportJob::format, &ExportJob::selection,
                                                         &ExportJob::files, &ExportJob::inputs);
    hasMethod<int64_t() const>(&ExportJob::totalBytes);
    startsWithFields<ExportResult, bool, std::vector<std::string>>(&ExportResult::skipped, &ExportResult::warnings);
    static_assert(std::same_as<ExportProgress, std::function<void(int64_t, int64_t)>>);
    hasFunction<ExportJob(const Plan&, ExportOptions)>(prepareExport);
    hasFunction<ExportResult(const ExportJob&, const ExportProgress&, const std::stop_token&)>(runExport);

    // file_writer.h
    hasConstructor<FileWriter, bool, std::stop_token, std::function<void(int64_t)>>();
    hasMethod<uint32_t(const FileLayout&, const OutputFile&)>(&FileWriter::write);
    hasMethod<std::vector<std::string>() const>(&FileWriter::warnings);

    // float8_scales.h
    hasConstructor<Float8Scales, const std::vector<NamedTensor>&>();
    hasMethod<bool(std::string_view) const>(&Float8Scales::isScale);
    hasMethod<bool(const NamedTensor&) const>(&Float8Scales::isScaled);

    // folder_layout.h
    hasFunction<std::vector<FileLayout>(const Plan&, Selection&, int64_t)>(layoutFolder);

    // hazards.h
    hasFunction<bool(const Plan&, size_t)>(isExported);
    hasFunction<void(const Plan&)>(refuseStrandedFactors);
    hasFunction<void(const Checkpoint&, const std::vector<OutputTensor>&)>(refuseStrandedFactors);
    hasFunction<std::vector<std::string>(const Plan&, const ExportOptions&, const Selection&)>(valueWarnings);

    // layout.h
    startsWithFields<Placement, OutputTensor, int64_t>(&Placement::output, &Placement::offset);
    startsWithFields<FileLayout, std::string, int64_t, std::vector<Placement>, bool,
                     std::function<std::vector<Blob>(std::span<const uint32_t>)>>(
        &FileLayout::name, &FileLayout::size, &FileLayout::placements, &FileLayout::needsCrcs, &FileLayout::framing);
    hasFunction<FileLayout(std::string, std::string)>(layoutPlainFile);
    hasFunction<FileLayout(std::string, std::span<const OutputTensor>)>(layoutSafetensors);
    hasFunction<FileLayout(std::span<const OutputTensor>, Wrap, const std::vector<Node>&)>(layoutTorch);

    // lightning.h
    hasFunction<std::vector<Node>(const Checkpoint&, std::vector<std::string>&)>(lightningEntries);

    // manifest.h
    static_assert(hasNames(manifestName));
    hasFunction<std::string(const std::vector<std::string>&)>(manifestText);
    hasFunction<std::string(const std::vector<FileLayout>&, std::span<const uint32_t>)>(manifestText);
    hasFunction<std::vector<std::string>(const Folder&)>(foreignEntries);
    hasFunction<std::vector<std::string>(const Folder&, const Work&)>(changedWeights);

    // npy.h
    hasFunction<DType(const Tensor&)>(npyTypeOf);
    hasFunction<void(const Tensor&, const std::filesystem::path&, const std::vector<std::filesystem::path>&,
                     const Work&)>(saveNpy);

    // options.h
    static_assert(countsFromZero(OutputFormat::Safetensors, OutputFormat::Torch, OutputFormat::Folder));
    static_assert(
        countsFromZero(DTypeChoice::Fp32, DTypeChoice::Bf16, DTypeChoice::Fp16, DTypeChoice::Keep, DTypeChoice::Model));
    static_assert(countsFromZero(Wrap::None, Wrap::StateDict, Wrap::Lightning));
    static_assert(countsFromZero(IfExists::Refuse, IfExists::Replace, IfExists::Skip));
    startsWithFields<ExportOptions, std::filesystem::path, std::optional<OutputFormat>, DTypeChoice, bool,
                     std::vector<CheckpointPtr>, bool, int64_t, Wrap, IfExists, bool,
                     std::vector<std::filesystem::path>, bool>(
        &ExportOptions::output, &ExportOptions::format, &ExportOptions::dtype, &ExportOptions::roundToBf16,
        &ExportOptions::fill, &ExportOptions::allowPartial, &ExportOptions::maxShardBytes, &ExportOptions::wrap,
        &ExportOptions::ifExists, &ExportOptions::sync, &ExportOptions::otherInputs, &ExportOptions::trustMasters);
    hasFunction<std::optional<OutputFormat>(const std::filesystem::path&)>(impliedFormat);
    hasFunction<OutputFormat(const ExportOptions&)>(formatOf);
    hasFunction<std::string_view(OutputFormat)>(formatName);
    hasFunction<int64_t(std::string_view)>(parseByteSize);

    // selection.h
    startsWithFields<OutputTensor, std::string, Tensor, DType>(&OutputTensor::key, &OutputTensor::tensor,
                                                               &OutputTensor::dtype);
    hasMethod<int64_t() const>(&OutputTensor::byteSize);
    startsWithFields<Selection, std::vector<OutputTensor>, int64_t, std::vector<std::string>, std::vector<std::string>,
                     std::vector<std::string>, std::vector<std::string>>(
        &Selection::tensors, &Selection::fromCheckpoint, &Selection::filled, &Selection::leftOut,
        &Selection::leftBehind, &Selection::warnings);
    hasFunction<Selection(const Plan&, const ExportOptions&)>(selectTensors);
    hasFunction<std::unordered_set<const Recipe*>(const std::vector<OutputTensor>&)>(recipesOf);

    // summary.h
    hasFunction<std::string(const ExportJob&)>(headlineOf);
    hasFunction<std::vector<std::string>(const ExportJob&, size_t)>(summaryLines);

    // verify.h
    hasFunction<void(const ExportJob&, const std::stop_token&)>(verifySources);
}

} // namespace ckptscope
