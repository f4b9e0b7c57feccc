#pragma once

#include "../checks.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/checkpoint.h"
#include "core/tensor/convert.h"
#include "core/tensor/dtype.h"
#include "core/tensor/fold.h"
#include "core/tensor/key_path.h"
#include "core/tensor/key_tree.h"
#include "core/tensor/masters.h"
#include "core/tensor/node.h"
#include "core/tensor/operation.h"
#include "core/tensor/pieces.h"
#include "core/tensor/quantized.h"
#include "core/tensor/recipe.h"
#include "core/tensor/roots.h"
#include "core/tensor/shape.h"
#include "core/tensor/sparse.h"
#include "core/tensor/stored.h"
#include "core/tensor/strided_copy.h"
#include "core/tensor/transforms.h"

namespace ckptscope {

inline void checkTensor()
{
    // arithmetic.h
    hasFunction<DType(const std::vector<Tensor>&)>(wideTypeOf);
    hasFunction<Tensor(const Tensor&, DType)>(widened);
    hasFunction<Tensor(DType, Shape)>(zeros);
    hasFunction<Tensor(const Tensor&, size_t, int64_t)>(repeatedMean);
    hasFunction<Tensor(const Tensor&, const Tensor&, const Tensor&, double)>(withProduct);
    hasFunction<Tensor(const Tensor&, const Tensor&, Shape)>(blockScaled);

    // checkpoint.h
    startsWithFields<Step, std::string, std::optional<int64_t>, Location>(&Step::name, &Step::number, &Step::location);
    startsWithFields<StepSelection, std::vector<Step>, std::string, std::string>(
        &StepSelection::all, &StepSelection::chosen, &StepSelection::reason);
    startsWithFields<InnerArchive, SourcePtr, int64_t, std::string, std::function<SourcePtr()>>(
        &InnerArchive::file, &InnerArchive::end, &InnerArchive::holds, &InnerArchive::open);
    startsWithFields<Contents, std::string, std::string, Node, std::vector<SourcePtr>, FolderPtr,
                     std::vector<std::string>, std::optional<std::string>, StepSelection, std::vector<std::string>,
                     std::vector<InnerArchive>, FolderPtr, std::vector<std::string>>(
        &Contents::path, &Contents::format, &Contents::tree, &Contents::files, &Contents::folder, &Contents::warnings,
        &Contents::weightsRoot, &Contents::steps, &Contents::faults, &Contents::innerArchives, &Contents::ownFolder,
        &Contents::spareFiles);
    hasMethod<void(const std::string&)>(&Contents::addFault);
    startsWithFields<NamedTensor, std::string, Tensor>(&NamedTensor::key, &NamedTensor::tensor);
    startsWithFields<ExtraState, std::string, Tensor, size_t>(&ExtraState::key, &ExtraState::tensor,
                                                              &ExtraState::position);
    hasConstructor<Checkpoint, std::shared_ptr<const Contents>, const std::optional<std::string>&>();
    hasMethod<const Contents&() const>(&Checkpoint::contents);
    hasMethod<const std::string&() const>(&Checkpoint::path);
    hasMethod<const std::string&() const>(&Checkpoint::root);
    hasMethod<const std::vector<RootCandidate>&() const>(&Checkpoint::rootCandidates);
    hasMethod<std::shared_ptr<const Checkpoint>(const std::string&) const>(&Checkpoint::withRoot);
    hasMethod<const std::vector<NamedTensor>&() const>(&Checkpoint::weights);
    hasMethod<const std::vector<ExtraState>&() const>(&Checkpoint::extraState);
    hasMethod<int64_t() const>(&Checkpoint::parameters);
    hasMethod<std::vector<std::vector<std::string>>() const>(&Checkpoint::ties);
    hasMethod<bool() const>(&Checkpoint::hasValues);
    hasMethod<const std::vector<std::string>&() const>(&Checkpoint::warnings);
    static_assert(std::same_as<CheckpointPtr, std::shared_ptr<const Checkpoint>>);
    hasFunction<std::string(const std::string&)>(rootName);

    // convert.h
    startsWithFields<SlabConverter::Slab, std::span<const std::byte>, int64_t>(&SlabConverter::Slab::bytes,
                                                                               &SlabConverter::Slab::overflows);
    hasMethod<SlabConverter::Slab(const Recipe&, int64_t, int64_t, DType, bool)>(&SlabConverter::read);
    hasFunction<std::vector<double>(const Recipe&, const Box&)>(readDoubles);
    hasFunction<void(std::span<const double>, DType, std::byte*)>(storeDoubles);
    hasFunction<std::vector<int64_t>(const Recipe&, int64_t, int64_t)>(readIntegers);
    hasFunction<std::vector<double>(const Recipe&, int64_t, int64_t)>(readReals);

    // dtype.h
    static_assert(countsFromZero(DType::F64, DType::F32, DType::F16, DType::BF16, DType::F8E4M3, DType::F8E5M2,
                                 DType::F8E4M3Fnuz, DType::F8E5M2Fnuz, DType::F8E8M0, DType::F4x2, DType::I64,
                                 DType::I32, DType::I16, DType::I8, DType::U64, DType::U32, DType::U16, DType::U8,
                                 DType::Bool, DType::C128, DType::C64, DType::C32, DType::Bits16, DType::Bits8,
                                 DType::Bits4x2, DType::Bits2x4, DType::Bits1x8, DType::Unknown));
    startsWithFields<DTypeInfo, DType, int64_t, std::string_view, bool, std::string_view, std::string_view,
                     std::optional<kernels::FloatType>>(&DTypeInfo::dtype, &DTypeInfo::size, &DTypeInfo::name,
                                                        &DTypeInfo::inSafetensors, &DTypeInfo::torchName,
                                                        &DTypeInfo::torchStorage, &DTypeInfo::floatType);
    hasFunction<const DTypeInfo&(DType)>(infoOf);
    hasFunction<std::optional<DType>(std::string_view)>(dtypeNamed);
    hasFunction<std::optional<DType>(std::string_view)>(dtypeOfTorchName);
    hasFunction<std::optional<DType>(std::string_view)>(dtypeOfTorchStorage);
    hasFunction<int64_t(DType)>(sizeOf);
    hasFunction<bool(DType)>(isFloat);
    hasFunction<bool(DType)>(isFloat8);
    hasFunction<bool(DType)>(isComplex);
    hasFunction<std::string(DType)>(shortName);

    // fold.h
    startsWithFields<Fold, std::string, std::string, std::vector<size_t>>(&Fold::name, &Fold::tag, &Fold::members);
    hasFunction<std::vector<Fold>(std::vector<Fold>)>(foldKeys);
    hasFunction<std::vector<std::string>(const std::vector<std::string>&)>(foldedNames);
    hasFunction<std::string(std::vector<int64_t>)>(numberSetText);

    // key_path.h
    hasFunction<std::string(std::string_view, std::string_view)>(joinPath);
    hasFunction<std::string_view(std::string_view)>(parentPath);
    hasFunction<std::string_view(std::string_view)>(scopeWithDot);
    hasFunction<std::string_view(std::string_view)>(lastSegment);
    hasFunction<bool(std::string_view, std::string_view)>(isWithin);
    hasFunction<std::string_view(std::string_view, std::string_view)>(widenedToHold);

    // key_tree.h
    static_assert(hasNames(KeyTree::top));
    static_assert(hasNames(KeyTree::none));
    startsWithFields<KeyTree::Row, std::string, std::string, int, std::vector<int>, int, int64_t, int64_t, bool>(
        &KeyTree::Row::label, &KeyTree::Row::path, &KeyTree::Row::parent, &KeyTree::Row::children,
        &KeyTree::Row::weight, &KeyTree::Row::parameters, &KeyTree::Row::keys, &KeyTree::Row::hasShapeless);
    hasMethod<bool() const>(&KeyTree::Row::isKey);
    hasConstructor<KeyTree, const std::vector<NamedTensor>&>();
    hasMethod<const std::vector<KeyTree::Row>&() const>(&KeyTree::rows);
    hasMethod<const KeyTree::Row&(int) const>(&KeyTree::operator[]);
    hasMethod<int(size_t) const>(&KeyTree::rowOfWeight);
    hasMethod<int(std::string_view) const>(&KeyTree::find);
    hasMethod<std::vector<size_t>(int) const>(&KeyTree::weightsUnder);

    // masters.h
    hasFunction<Tensor(const Tensor&, const Tensor&)>(asMaster);
    static_assert(countsFromZero(Origin::Stored, Origin::Master, Origin::Widened));
    hasFunction<Origin(const Recipe&)>(originOf);
    hasFunction<std::string_view(Origin)>(originName);
    hasFunction<std::vector<float>(const Recipe&, int64_t, DType)>(sampleOf);
    startsWithFields<Disagreement, float, float>(&Disagreement::master, &Disagreement::copy);
    startsWithFields<Disagreements, int64_t, int64_t, Disagreement>(&Disagreements::count, &Disagreements::firstPlace,
                                                                    &Disagreements::first);
    hasMethod<Disagreements&(const Disagreements&)>(&Disagreements::operator+=);
    hasFunction<Disagreements(DType, std::span<const std::byte>, DType, std::span<const std::byte>)>(disagreementsIn);
    hasFunction<Tensor(const Recipe&)>(copyOfMaster);
    hasFunction<std::optional<Disagreement>(const Recipe&, const Recipe&)>(findDisagreement);

    // node.h
    startsWithFields<Node, std::string, Node::Kind, std::string, Tensor, std::vector<Node>, Node::Kind,
                     std::shared_ptr<const std::function<Node()>>>(&Node::name, &Node::kind, &Node::text, &Node::tensor,
                                                                   &Node::children, &Node::nameKind, &Node::load);
    static_assert(countsFromZero(Node::Kind::Dict, Node::Kind::List, Node::Kind::Module, Node::Kind::Object,
                                 Node::Kind::Tensor, Node::Kind::None, Node::Kind::Bool, Node::Kind::Int,
                                 Node::Kind::Float, Node::Kind::String, Node::Kind::Array, Node::Kind::Other));
    hasMethod<bool(Node::Kind) const>(&Node::is);
    hasMethod<bool() const>(&Node::isContainer);
    hasMethod<const Node*(std::string_view) const>(&Node::child);
    hasFunction<Node(std::string)>(dictNode);
    hasFunction<Node(std::string, Tensor)>(tensorNode);
    hasFunction<Node(std::function<Node()>)>(deferredNode);
    hasFunction<Node(const Node&)>(loaded);
    hasFunction<const Node*(const Node&, std::string_view)>(findNode);

    // operation.h
    static_assert(countsFromZero(Padding::Zeros, Padding::Mean, Padding::Model));

    // operation.h
    static_assert(
        startsWithAlternatives<Operation, op::Cut, op::Select, op::Concat, op::Stack, op::Permute, op::Reshape,
                               op::SwapHalves, op::RopePermute, op::Pad, op::AddLora, op::Scale>());
    hasFunction<Tensor(const Operation&, const std::vector<Tensor>&)>(perform);
    hasFunction<size_t(int64_t, size_t)>(dimensionOf);
    hasFunction<void(std::string)>(unfit);

    // pieces.h
    startsWithFields<Piece, Shape, Tensor>(&Piece::start, &Piece::tensor);
    hasFunction<Tensor(DType, Shape, std::vector<Piece>, const std::string&)>(assembled);
    hasFunction<Tensor(const std::vector<Tensor>&, size_t)>(concatenated);
    hasFunction<Tensor(const Tensor&, const Box&)>(boxOf);
    hasFunction<Tensor(const Tensor&, size_t, int64_t, int64_t)>(sliced);
    hasFunction<Tensor(const Tensor&, int64_t)>(selected);
    hasFunction<Tensor(DType, Shape, SourcePtr, int64_t, std::function<Tensor()>)>(deferredTensor);

    // quantized.h
    hasFunction<Tensor(const Tensor&, double, int64_t)>(dequantizedPerTensor);
    hasFunction<Tensor(const Tensor&, const Tensor&, const Tensor&, int64_t)>(dequantizedPerChannel);
    hasFunction<Tensor(const Tensor&, int, Shape)>(unpackedCodes);

    // recipe.h
    static_assert(std::same_as<Tensor, std::shared_ptr<const Recipe>>);
    static_assert(countsFromZero(Presence::Stored, Presence::NamesOnly, Presence::NotSaved, Presence::Unreadable));
    startsWithFields<Provenance, std::set<std::string>, std::set<std::string>, int64_t,
                     std::vector<Provenance::MasterPair>, std::map<SourcePtr, int64_t>,
                     std::function<void(const ByteSource&)>>(&Provenance::files, &Provenance::notes,
                                                             &Provenance::pieces, &Provenance::masters,
                                                             &Provenance::unopened, &Provenance::visitSource);
    startsWithFields<Provenance::MasterPair, Tensor, Tensor>(&Provenance::MasterPair::master,
                                                             &Provenance::MasterPair::copy);
    hasMethod<DType() const>(&Recipe::dtype);
    hasMethod<const Shape&() const>(&Recipe::shape);
    hasMethod<int64_t() const>(&Recipe::count);
    hasMethod<int64_t() const>(&Recipe::byteSize);
    hasMethod<DType() const>(&Recipe::nominalDType);
    hasMethod<bool() const>(&Recipe::hasShape);
    hasMethod<bool(const Shape&) const>(&Recipe::admits);
    hasMethod<bool() const>(&Recipe::isTransposed);
    hasMethod<Presence() const>(&Recipe::presence);
    hasMethod<const std::string&() const>(&Recipe::reason);
    hasMethod<void(const Box&, std::byte*) const>(&Recipe::readBox);
    hasMethod<void(Provenance&) const>(&Recipe::trace);
    hasFunction<void(const Recipe&, int64_t, int64_t, std::byte*)>(readSlab);
    hasFunction<int64_t(const Recipe&, unsigned int)>(slabLengthOf);
    hasFunction<Provenance(const Recipe&)>(provenanceOf);
    hasFunction<Tensor(DType, Shape, Presence, std::string)>(absentTensor);
    hasFunction<Tensor(std::optional<Shape>)>(shapelessTensor);

    // roots.h
    startsWithFields<RootCandidate, std::string, int64_t, int64_t>(&RootCandidate::path, &RootCandidate::tensors,
                                                                   &RootCandidate::parameters);
    startsWithFields<Place, const Node*, std::string>(&Place::node, &Place::path);
    hasFunction<Place(const Node&)>(findWeightsRoot);
    hasFunction<std::vector<RootCandidate>(const Node&)>(findRootCandidates);
    hasFunction<std::vector<std::string>(const Node&, const Node&)>(tensorsLeftOut);
    hasFunction<bool(const Node&)>(isOptimizerState);
    hasFunction<bool(std::string_view)>(isExtraState);

    // shape.h
    static_assert(std::same_as<Shape, std::vector<int64_t>>);
    hasFunction<int64_t(std::span<const int64_t>)>(elementCount);
    hasFunction<Shape(const Shape&)>(contiguousStrides);
    hasFunction<Shape(Shape)>(withoutOnes);
    hasFunction<std::string(const Shape&)>(shapeText);
    startsWithFields<Box, Shape, Shape>(&Box::start, &Box::size);
    hasFunction<Box(const Shape&)>(Box::whole);
    static_assert(std::equality_comparable<Box>);
    hasFunction<std::vector<Box>(const Shape&, int64_t, int64_t)>(boxesOfRange);

    // sparse.h
    hasFunction<Tensor(const Tensor&, const Tensor&, Shape)>(densifiedCoo);
    startsWithFields<CompressedLayout, bool, bool>(&CompressedLayout::byColumn, &CompressedLayout::blocked);
    hasFunction<Tensor(CompressedLayout, const Tensor&, const Tensor&, const Tensor&, Shape)>(densifiedCompressed);

    // stored.h
    startsWithFields<StoredView, DType, Shape, int64_t, Shape, bool, bool, bool>(
        &StoredView::dtype, &StoredView::shape, &StoredView::byteOffset, &StoredView::strides, &StoredView::bigEndian,
        &StoredView::negated, &StoredView::conjugated);
    static_assert(std::three_way_comparable<StoredView>);
    hasFunction<Tensor(SourcePtr, StoredView)>(storedTensor);

    // strided_copy.h
    startsWithFields<CopyAxis, int64_t, int64_t, int64_t>(&CopyAxis::size, &CopyAxis::inStep, &CopyAxis::outStep);
    hasFunction<void(std::vector<CopyAxis>, int64_t, const std::byte*, std::byte*)>(copyStrided);

    // transforms.h
    hasFunction<Tensor(Tensor, Shape)>(reshaped);
    hasFunction<Tensor(const Tensor&, const Shape&)>(permuted);
}

} // namespace ckptscope

namespace ckptscope::op {

inline void checkTensor()
{
    // operation.h
    startsWithFields<Cut, size_t, int64_t, int64_t, int64_t>(&Cut::dim, &Cut::start, &Cut::length, &Cut::groups);
    static_assert(std::three_way_comparable<Cut>);
    startsWithFields<Select, size_t, int64_t>(&Select::dim, &Select::index);
    static_assert(std::three_way_comparable<Select>);
    startsWithFields<Concat, size_t, int64_t>(&Concat::dim, &Concat::groups);
    static_assert(std::three_way_comparable<Concat>);
    startsWithFields<Stack, size_t>(&Stack::dim);
    static_assert(std::three_way_comparable<Stack>);
    startsWithFields<Permute, Shape>(&Permute::order);
    static_assert(std::three_way_comparable<Permute>);
    startsWithFields<Reshape, Shape>(&Reshape::shape);
    static_assert(std::three_way_comparable<Reshape>);
    startsWithFields<SwapHalves, size_t>(&SwapHalves::dim);
    static_assert(std::three_way_comparable<SwapHalves>);
    startsWithFields<RopePermute, size_t, int64_t, bool>(&RopePermute::dim, &RopePermute::heads,
                                                         &RopePermute::toHalves);
    static_assert(std::three_way_comparable<RopePermute>);
    startsWithFields<Pad, size_t, int64_t, Padding>(&Pad::dim, &Pad::size, &Pad::padding);
    static_assert(std::three_way_comparable<Pad>);
    startsWithFields<AddLora, double, bool>(&AddLora::scale, &AddLora::transposed);
    static_assert(std::three_way_comparable<AddLora>);
    startsWithFields<Scale, Shape>(&Scale::block);
    static_assert(std::three_way_comparable<Scale>);
}

} // namespace ckptscope::op
