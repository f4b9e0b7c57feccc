#pragma once

#include "../checks.h"
#include "core/formats/architecture.h"
#include "core/formats/detect.h"
#include "core/formats/json_node.h"
#include "core/formats/key_list.h"
#include "core/formats/load_report.h"
#include "core/formats/metadata.h"
#include "core/formats/model.h"
#include "core/formats/open.h"
#include "core/formats/peft.h"
#include "core/formats/pickle_text.h"
#include "core/formats/python_model.h"
#include "core/formats/rank_files.h"
#include "core/formats/rank_shard.h"
#include "core/formats/recognition.h"
#include "core/formats/resolve.h"
#include "core/formats/safetensors.h"
#include "core/formats/safetensors_header.h"
#include "core/formats/shards.h"
#include "core/formats/spec.h"
#include "core/formats/state_dict.h"
#include "core/formats/steps.h"
#include "core/formats/tensor_file.h"
#include "core/formats/torch_file.h"
#include "core/formats/torch_storage.h"
#include "core/formats/torch_tensors.h"
#include "core/formats/torch_tree.h"
#include "core/formats/torchscript.h"
#include "core/formats/unnamed_masters.h"
#include "core/formats/weights_file.h"

namespace ckptscope {

inline void checkFormats()
{
    // architecture.h
    startsWithFields<HeadCounts, int64_t, int64_t, int64_t, bool>(&HeadCounts::heads, &HeadCounts::keyValueHeads,
                                                                  &HeadCounts::headSize, &HeadCounts::isPartlyRotary);
    hasConstructor<Architecture, const Checkpoint&>();
    hasMethod<std::optional<HeadCounts>(std::string_view) const>(&Architecture::headsAt);
    hasMethod<const Shape&() const>(&Architecture::float8Block);
    hasConstructor<Architectures, const Checkpoint*, const Checkpoint*>();
    hasMethod<std::optional<HeadCounts>(std::string_view) const>(&Architectures::headsAt);
    hasFunction<std::string(const Checkpoint&, std::string_view)>(moduleClassAt);

    // detect.h
    static_assert(countsFromZero(FileFormat::Safetensors, FileFormat::Torch, FileFormat::Json));
    hasFunction<FileFormat(const ByteSource&)>(detectFormat);
    hasFunction<bool(const Error&)>(isOfUnknownFormat);

    // json_node.h
    hasFunction<Node(std::string, const Json&)>(jsonNode);
    hasFunction<Node(const Folder&, const std::string&)>(jsonFileNode);

    // load_report.h
    startsWithFields<LoadReport, std::vector<std::string>, std::vector<std::string>, std::vector<LoadReport::Mismatch>,
                     bool, bool, bool, bool>(&LoadReport::missing, &LoadReport::unexpected, &LoadReport::mismatches,
                                             &LoadReport::coversUnexpected, &LoadReport::discardsMismatches,
                                             &LoadReport::isFromTransformers, &LoadReport::mayBeCut);
    startsWithFields<LoadReport::Mismatch, std::string, Shape, Shape>(
        &LoadReport::Mismatch::key, &LoadReport::Mismatch::inCheckpoint, &LoadReport::Mismatch::inModel);
    hasMethod<bool() const>(&LoadReport::empty);
    hasFunction<LoadReport(std::string_view)>(parseLoadReport);

    // metadata.h
    hasFunction<Node(const Checkpoint&)>(loadMetadata);
    startsWithFields<FileSummary, std::string, std::optional<int64_t>, int64_t>(&FileSummary::path, &FileSummary::bytes,
                                                                                &FileSummary::weights);
    hasFunction<std::vector<FileSummary>(const Checkpoint&)>(summariseFiles);

    // model.h
    static_assert(hasNames(loadReportFormat));
    hasFunction<CheckpointPtr(const std::filesystem::path&, const OpenOptions&, const CheckpointPtr&)>(openModel);
    hasFunction<CheckpointPtr(const CheckpointPtr&, const CheckpointPtr&)>(followCheckpoint);
    hasFunction<CheckpointPtr(const SourcePtr&, const CheckpointPtr&)>(modelFromError);

    // open.h
    startsWithFields<OpenOptions, std::optional<std::string>, std::optional<std::string>, bool>(
        &OpenOptions::root, &OpenOptions::step, &OpenOptions::useMasters);
    hasFunction<CheckpointPtr(const std::filesystem::path&, const OpenOptions&)>(openCheckpoint);
    hasFunction<CheckpointPtr(const Location&, const OpenOptions&)>(openCheckpoint);

    // peft.h
    startsWithFields<LoraSettings, double, std::vector<std::pair<std::string, double>>, bool, bool>(
        &LoraSettings::alpha, &LoraSettings::alphaPattern, &LoraSettings::rsLora, &LoraSettings::fanInFanOut);
    static_assert(std::equality_comparable<LoraSettings>);
    startsWithFields<Adapter, CheckpointPtr, LoraSettings>(&Adapter::tensors, &Adapter::settings);
    static_assert(hasNames(adapterFormat));
    hasFunction<bool(const Contents&)>(isAdapter);
    hasFunction<Adapter(const std::filesystem::path&)>(openAdapter);

    // pickle_text.h
    hasFunction<std::string(const pickle::Object&)>(pickleText);
    hasFunction<std::optional<pickle::Object>(const pickle::Object&)>(simplifyNumpy);

    // python_model.h
    startsWithFields<PythonModel, std::string, std::string, std::string, std::string, std::filesystem::path, bool>(
        &PythonModel::target, &PythonModel::className, &PythonModel::arguments, &PythonModel::interpreter,
        &PythonModel::folder, &PythonModel::withValues);
    static_assert(std::derived_from<PythonFailure, Error>);
    hasConstructor<PythonFailure, const std::string&, int, std::vector<std::string>>();
    hasMethod<const std::vector<std::string>&() const>(&PythonFailure::lines);
    hasFunction<void(const PythonModel&, const std::filesystem::path&, bool, const std::stop_token&)>(
        describePythonModel);
    hasFunction<std::string_view()>(liveModelSnippet);

    // rank_files.h
    hasFunction<std::optional<std::string>(const Folder&)>(findRankFile);
    hasFunction<std::string(const Folder&, const std::string&)>(readableRank);
    hasFunction<Contents(const Folder&, const std::string&, Contents)>(mergeRankFiles);

    // rank_shard.h
    static_assert(std::derived_from<RankShard, Recipe>);
    startsWithFields<RankShard::Placement, std::optional<int64_t>, int64_t>(&RankShard::Placement::dim,
                                                                            &RankShard::Placement::splitFactor);
    startsWithFields<RankShard::Share, std::vector<Piece>, Tensor, std::vector<RankShard::Placement>, Shape>(
        &RankShard::Share::pieces, &RankShard::Share::local, &RankShard::Share::placements,
        &RankShard::Share::coordinate);
    hasConstructor<RankShard, DType, Shape, RankShard::Share>();
    hasMethod<const RankShard::Share&() const>(&RankShard::share);
    hasMethod<void(const Box&, std::byte*) const>(&RankShard::readBox);
    hasFunction<Tensor(TorchTensors&, std::string_view, const Recipe&, const pickle::Object&)>(parseRankShard);
    hasFunction<Tensor(const std::vector<const RankShard*>&, const std::string&)>(mergeRankShards);

    // recognition.h
    static_assert(countsFromZero(Layout::File, Layout::DeepSpeed, Layout::Dcp, Layout::MegatronDistributed,
                                 Layout::MegatronLegacy));
    hasFunction<std::optional<Layout>(const Folder&)>(layoutOf);
    hasFunction<Location(const Location&)>(ownerOf);
    hasFunction<FolderPtr(const Folder&)>(hubSnapshot);
    hasFunction<std::optional<std::string>(const Folder&)>(findAnyWeightsFile);
    hasFunction<std::vector<FolderPtr>(const FolderPtr&)>(findRuns);

    // resolve.h
    startsWithFields<Resolution, Location, Layout, StepSelection>(&Resolution::location, &Resolution::layout,
                                                                  &Resolution::steps);
    static_assert(std::derived_from<SeveralRuns, Error>);
    hasConstructor<SeveralRuns, const std::string&, std::vector<std::string>>();
    hasMethod<const std::vector<std::string>&() const>(&SeveralRuns::runs);
    hasFunction<Error(const Error&, const StepSelection&)>(offeringOtherSteps);
    hasFunction<Resolution(const Location&, const std::optional<std::string>&)>(resolve);

    // safetensors.h
    static_assert(hasNames(maxSafetensorsHeaderBytes));
    startsWithFields<SafetensorsFile, std::vector<NamedTensor>, Json>(&SafetensorsFile::tensors,
                                                                      &SafetensorsFile::metadata);
    hasFunction<bool(std::string_view)>(looksLikeSafetensors);
    hasFunction<SafetensorsFile(const SourcePtr&, bool)>(readSafetensorsFile);
    hasFunction<Contents(const SourcePtr&)>(readSafetensors);
    startsWithFields<TensorDescription, DType, Shape>(&TensorDescription::dtype, &TensorDescription::shape);
    hasFunction<std::optional<TensorDescription>(const Json&)>(parseTensorDescription);
    hasFunction<Json(DType, Shape)>(describeTensor);

    // safetensors_header.h
    startsWithFields<SafetensorsHeader, std::vector<SafetensorsHeader::Entry>, Json>(&SafetensorsHeader::entries,
                                                                                     &SafetensorsHeader::metadata);
    startsWithFields<SafetensorsHeader::Entry, std::string, std::string, Shape, std::array<int64_t, 2>>(
        &SafetensorsHeader::Entry::key, &SafetensorsHeader::Entry::dtype, &SafetensorsHeader::Entry::shape,
        &SafetensorsHeader::Entry::range);
    hasFunction<SafetensorsHeader(std::string_view, const std::string&)>(parseSafetensorsHeader);
    hasFunction<std::optional<Shape>(const Json&)>(naturalsIn);

    // shards.h
    hasFunction<bool(const Json&)>(looksLikeShardIndex);
    hasFunction<Contents(const FolderPtr&, const SourcePtr&, const Json&)>(readShards);
    hasFunction<std::optional<Contents>(const FolderPtr&, const SourcePtr&, std::string_view)>(readPlainShards);

    // spec.h
    static_assert(hasNames(specFormat));
    hasFunction<bool(const Json&)>(looksLikeSpec);
    hasFunction<Contents(const SourcePtr&, const Json&)>(readSpec);
    hasFunction<std::string(const Checkpoint&, const Json&)>(specText);

    // state_dict.h
    hasMethod<void(const Node&, const std::string&)>(&StateDict::add);
    hasMethod<void(const std::string&, Tensor)>(&StateDict::set);
    hasMethod<Tensor(const std::string&) const>(&StateDict::find);
    hasMethod<std::vector<NamedTensor>() const>(&StateDict::weights);
    hasMethod<void(const std::function<Tensor(const std::string&, const Tensor&)>&)>(&StateDict::transform);
    hasMethod<void(const std::string&)>(&StateDict::makeUnreadable);
    hasMethod<Node(std::string, const std::function<std::optional<std::string>(const std::string&)>&) const>(
        &StateDict::toNode);
    hasFunction<Tensor(const Recipe&, std::string)>(unreadableLike);
    hasFunction<std::string(const std::string&, const Error&)>(faultOf);
    hasFunction<Node(TorchFile&, const std::function<bool(std::string_view)>&)>(metadataOf);
    hasFunction<void(const Folder&, const std::string&, Contents&)>(addSideFile);

    // steps.h
    hasFunction<std::vector<Step>(const FolderPtr&)>(listSteps);
    hasFunction<bool(const Location&)>(couldBeStep);
    startsWithFields<StepChoice, Step, std::string>(&StepChoice::step, &StepChoice::reason);
    hasFunction<StepChoice(const Folder&, const std::vector<Step>&, const std::string&)>(findStep);
    hasFunction<std::optional<StepChoice>(const Folder&, const std::vector<Step>&)>(trackedStep);
    hasFunction<StepChoice(const std::vector<Step>&)>(newestStep);

    // tensor_file.h
    hasFunction<Contents(const SourcePtr&)>(readTensorFile);

    // torch_file.h
    startsWithFields<TorchFile, std::string, SourcePtr, pickle::Graph, TorchTensors, std::unique_ptr<ScriptClasses>,
                     int64_t>(&TorchFile::format, &TorchFile::source, &TorchFile::graph, &TorchFile::tensors,
                              &TorchFile::scriptClasses, &TorchFile::unfoldedBytes);
    hasMethod<const pickle::Object&() const>(&TorchFile::root);
    hasFunction<bool(std::string_view)>(looksLikeZip);
    hasFunction<bool(std::string_view)>(looksLikeLegacyTorch);
    hasFunction<TorchFile(const SourcePtr&)>(readTorchFile);
    hasFunction<Contents(const SourcePtr&)>(readTorch);

    // torch_storage.h
    startsWithFields<StorageRef, std::string, std::string, DType, int64_t, int64_t>(
        &StorageRef::key, &StorageRef::className, &StorageRef::dtype, &StorageRef::count, &StorageRef::viewOffset);
    hasMethod<int64_t() const>(&StorageRef::byteSize);
    hasMethod<int() const>(&StorageRef::packedBits);
    hasFunction<std::optional<StorageRef>(const pickle::Object&)>(parseStorageRef);

    // torch_tensors.h
    static_assert(std::same_as<TorchTensors::StorageOpener, std::function<SourcePtr(const StorageRef&)>>);
    hasConstructor<TorchTensors, TorchTensors::StorageOpener, bool>();
    hasMethod<Tensor(const pickle::Object&)>(&TorchTensors::tensorOf);
    hasFunction<DType(const pickle::Object&)>(dtypeOfGlobal);
    hasFunction<Shape(const pickle::Object&)>(shapeOf);

    // torch_tree.h
    hasFunction<Node(TorchFile&, const pickle::Object&)>(treeOf);

    // torchscript.h
    hasConstructor<ScriptClasses, std::shared_ptr<const ZipReader>, std::string>();
    hasMethod<const std::vector<std::string>*(std::string_view)>(&ScriptClasses::stateNames);
    hasMethod<bool() const>(&ScriptClasses::hasConstants);

    // unnamed_masters.h
    static_assert(std::same_as<MasterGroups, std::vector<std::vector<Tensor>>>);
    hasFunction<MasterGroups(TorchFile&, const pickle::Object&, const StateDict&)>(readMasterGroups);
    hasFunction<std::optional<std::string>(const MasterGroups&, StateDict&)>(adoptUnnamedMasters);

    // weights_file.h
    static_assert(hasNames(standardWeightsNames));
    hasFunction<std::optional<std::string>(const Folder&, const std::string&)>(findIndexOfShard);
    hasFunction<std::optional<std::string>(const std::string&)>(loneShardWarning);
    hasFunction<std::optional<std::string>(const Folder&)>(findStandardWeightsFile);
    hasFunction<std::optional<std::string>(const Folder&)>(findWeightsFile);
}

} // namespace ckptscope

namespace ckptscope::loadlog {

inline void checkFormats()
{
    // key_list.h
    static_assert(std::derived_from<Regex, RE2>);
    hasConstructor<Regex, const std::string&>();
    hasFunction<std::vector<std::string>(std::string_view, size_t)>(keyListAt);
}

} // namespace ckptscope::loadlog
