#pragma once

#include "../checks.h"
#include "core/formats/dcp/data_file.h"
#include "core/formats/dcp/index.h"
#include "core/formats/dcp/slices.h"
#include "core/formats/deepspeed/deepspeed.h"
#include "core/formats/deepspeed/overlay.h"
#include "core/formats/deepspeed/partitions.h"
#include "core/formats/deepspeed/placeholders.h"
#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/deepspeed/tied_layers.h"
#include "core/formats/deepspeed/zero.h"
#include "core/formats/megatron/legacy.h"
#include "core/formats/megatron/rank.h"
#include "core/formats/megatron/tensor_parallel.h"
#include "core/formats/megatron/torch_dist.h"

namespace ckptscope::dcp {

inline void checkFormatsTraining()
{
    // dcp/data_file.h
    startsWithFields<Place, int64_t, int64_t, std::vector<std::string>>(&Place::offset, &Place::length,
                                                                        &Place::transforms);
    hasConstructor<DataFile, const FolderPtr&, const std::string&>();
    hasMethod<const SourcePtr&() const>(&DataFile::source);
    hasMethod<SourcePtr(const Place&) const>(&DataFile::open);
    hasMethod<Node(const Place&) const>(&DataFile::readValue);
    hasMethod<Tensor(const Place&, const std::string&)>(&DataFile::readChunk);

    // dcp/index.h
    startsWithFields<Entry, std::string, std::vector<std::string>, Node, std::vector<Shape>>(
        &Entry::name, &Entry::path, &Entry::node, &Entry::chunks);
    startsWithFields<Index, std::vector<Entry>, Contents>(&Index::entries, &Index::contents);
    hasFunction<bool(const Folder&)>(isCheckpointFolder);
    hasFunction<bool(const std::string&)>(isCheckpointFile);
    hasFunction<Index(const FolderPtr&)>(readIndex);
    hasFunction<Contents(const FolderPtr&)>(read);

    // dcp/slices.h
    hasFunction<bool(const std::string&)>(isSliceFileName);
    hasFunction<bool(const Contents&)>(holdsSlices);
    hasFunction<Contents(const Folder&, const std::string&)>(readSlices);
}

} // namespace ckptscope::dcp

namespace ckptscope::deepspeed {

inline void checkFormatsTraining()
{
    // deepspeed/deepspeed.h
    hasFunction<Contents(const Folder&, bool)>(read);

    // deepspeed/overlay.h
    startsWithFields<Overlay, std::vector<NamedTensor>, std::vector<NamedTensor>,
                     std::vector<std::pair<std::string, std::string>>, std::set<std::string>, bool, bool>(
        &Overlay::masters, &Overlay::frozen, &Overlay::aliases, &Overlay::buffers, &Overlay::isStage3,
        &Overlay::hasCopies);
    hasMethod<void(StateDict&, std::vector<std::string>&) const>(&Overlay::applyTo);

    // deepspeed/partitions.h
    startsWithFields<RankShare, int64_t, std::vector<int64_t>, ParameterGroups, std::vector<Tensor>,
                     std::vector<std::vector<RankShare::Fragment>>, std::optional<double>>(
        &RankShare::stage, &RankShare::partitionCounts, &RankShare::shapes, &RankShare::groups, &RankShare::fragments,
        &RankShare::step);
    startsWithFields<RankShare::Fragment, std::string, int64_t, int64_t>(
        &RankShare::Fragment::name, &RankShare::Fragment::start, &RankShare::Fragment::count);
    hasFunction<std::vector<NamedTensor>(const ParameterGroups&, const std::vector<RankShare>&, bool)>(joinStage2);
    hasFunction<std::vector<NamedTensor>(const ParameterGroups&, const std::vector<RankShare>&)>(joinStage3);
    hasFunction<std::vector<NamedTensor>(const std::vector<RankShare>&)>(joinByFragments);
    hasFunction<Tensor(const std::vector<Tensor>&, const Shape&)>(joinPadded);

    // deepspeed/placeholders.h
    hasFunction<bool(const Recipe&)>(isPlaceholder);
    hasFunction<Tensor(const Recipe&)>(notSaved);
    hasFunction<void(Node&)>(markPlaceholders);

    // deepspeed/tag_files.h
    static_assert(std::same_as<decltype(TagFiles::isStage3), bool>);
    static_assert(std::same_as<decltype(TagFiles::hasBf16Prefix), bool>);
    static_assert(std::same_as<decltype(TagFiles::isUniversal), bool>);
    static_assert(std::same_as<decltype(TagFiles::parts), int64_t>);
    static_assert(std::same_as<decltype(TagFiles::optimizerRanks), std::map<int64_t, std::vector<int64_t>>>);
    static_assert(std::same_as<decltype(TagFiles::layers), std::vector<TagFiles::Layer>>);
    static_assert(std::same_as<decltype(TagFiles::experts), std::vector<std::string>>);
    startsWithFields<TagFiles::Layer, int64_t, int64_t, std::string>(&TagFiles::Layer::number, &TagFiles::Layer::part,
                                                                     &TagFiles::Layer::name);
    hasConstructor<TagFiles, const Folder&>();
    hasMethod<std::string(int64_t, int64_t) const>(&TagFiles::modelStates);
    hasMethod<std::string(int64_t, int64_t) const>(&TagFiles::optimizerStates);
    hasFunction<std::string(int64_t, int64_t)>(expertFile);
    hasFunction<std::string(int64_t)>(layerFile);
    hasFunction<bool(const std::string&)>(isRankFile);
    hasFunction<bool(const Folder&)>(isTagFolder);

    // deepspeed/tied_layers.h
    hasFunction<std::vector<std::string>(const std::vector<NamedTensor>&, StateDict&)>(restoreTiedLayers);

    // deepspeed/zero.h
    startsWithFields<Parameter, std::string, Shape>(&Parameter::name, &Parameter::shape);
    static_assert(std::same_as<ParameterGroups, std::vector<std::vector<Parameter>>>);
    hasFunction<ParameterGroups(const pickle::Object&)>(parseShapes);
    startsWithFields<ZeroWeights, std::vector<NamedTensor>, std::vector<NamedTensor>, std::vector<SourcePtr>,
                     std::vector<std::string>, int64_t, int64_t>(&ZeroWeights::masters, &ZeroWeights::frozen,
                                                                 &ZeroWeights::files, &ZeroWeights::faults,
                                                                 &ZeroWeights::ranks, &ZeroWeights::stage);
    hasFunction<ZeroWeights(const Folder&, const TagFiles&, int64_t, const pickle::Object&)>(readZero);
    hasFunction<ZeroWeights(const Folder&, const TagFiles&, int64_t, const pickle::Object&)>(readUniversal);
}

} // namespace ckptscope::deepspeed

namespace ckptscope::megatron {

inline void checkFormatsTraining()
{
    // megatron/legacy.h
    hasFunction<bool(const std::string&)>(isRankFolderName);
    hasFunction<bool(const Folder&)>(isLegacyFolder);
    hasFunction<Contents(const Folder&, bool)>(readLegacy);

    // megatron/rank.h
    startsWithFields<Rank, SourcePtr, StateDict, StateDict, int64_t, int64_t, std::string, std::optional<std::string>>(
        &Rank::source, &Rank::copies, &Rank::state, &Rank::chunks, &Rank::iteration, &Rank::fault, &Rank::warning);
    hasFunction<std::string(const Folder&, const std::string&)>(fileIn);
    hasFunction<Rank(const Folder&, const std::string&, bool)>(readRank);

    // megatron/tensor_parallel.h
    hasFunction<Tensor(const std::string&, const std::vector<Tensor>&, const pickle::Object&)>(mergeTensorParallel);

    // megatron/torch_dist.h
    hasFunction<bool(const Folder&)>(isDistributedFolder);
    hasFunction<Contents(const FolderPtr&, bool)>(readDistributed);
}

} // namespace ckptscope::megatron
