#include "core/formats/torch/torch_tensors.h"

#include "core/formats/ranks/rank_shard.h"
#include "core/formats/torch/tensor_attributes.h"
#include "core/formats/torch/torchao.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/little_endian.h"
#include "core/tensor/quantized.h"
#include "core/tensor/sparse.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

using pickle::Kind;
using pickle::Object;

constexpr int maxNesting = 16;

Error malformed()
{
    return damaged({}, "a tensor's description is malformed");
}

int64_t integerOf(const Object& object)
{
    if (!object.is(Kind::Int)) {
        throw malformed();
    }
    return object.integer;
}

StorageRef storageOf(const Object& object)
{
    auto storage = parseStorageRef(object);
    if (!storage) {
        throw Error(ErrorKind::Unsupported, {}, "its storage is not saved the way that torch.save does it");
    }
    return std::move(*storage);
}

/// From the arguments (storage, offset, size, stride, ...).
StoredView layoutOf(const Object& args, const StorageRef& storage, DType dtype)
{
    const int64_t offset = checkedAdd(integerOf(args.item(1)), storage.viewOffset);
    StoredView layout{dtype, shapeOf(args.item(2)), checkedMultiply(offset, sizeOf(dtype)), shapeOf(args.item(3))};
    // Before torch 0.4 there were no scalars, and an empty tensor had no dimensions.
    if (layout.shape.empty() && storage.count == 0) {
        layout.shape = {0};
    }
    return layout;
}

Tensor unreadable(DType dtype, Shape shape, std::string reason)
{
    return absentTensor(dtype, std::move(shape), Presence::Unreadable, std::move(reason));
}

Tensor unknownKind(std::string_view name, DType dtype = DType::Unknown, Shape shape = {})
{
    return unreadable(dtype, std::move(shape),
                      fmt::format("it is a {}, whose values only its own code can decode", name));
}

} // namespace

Shape shapeOf(const Object& object)
{
    auto shape = object.integers();
    if (!shape) {
        throw malformed();
    }
    return std::move(*shape);
}

DType dtypeOfGlobal(const Object& global)
{
    return dtypeOfTorchName(global.shortName()).value_or(DType::Unknown);
}

TorchTensors::TorchTensors(StorageOpener openStorage, bool bigEndian)
    : m_openStorage(std::move(openStorage)), m_bigEndian(bigEndian)
{
}

Tensor TorchTensors::tensorOf(const Object& object)
{
    if (!object.is(Kind::Call)) {
        return parseStorageRef(object) ? unreadable(DType::Unknown, {}, "it is a bare storage, which has no shape")
                                       : nullptr;
    }
    if (const auto known = m_byObject.find(&object); known != m_byObject.end()) {
        return known->second;
    }
    Tensor tensor;
    const int depth = m_depth;
    try {
        tensor = rebuild({*object.callee, *object.args});
    } catch (const Error& error) {
        tensor = unreadable(DType::Unknown, {}, error.cause());
    }
    m_depth = depth;
    m_byObject[&object] = tensor;
    return tensor;
}

Tensor TorchTensors::required(const Object& object)
{
    Tensor tensor = tensorOf(object);
    if (!tensor) {
        throw malformed();
    }
    if (tensor->dtype() == DType::Unknown) {
        throw Error(ErrorKind::Unsupported, {}, tensor->reason());
    }
    return tensor;
}

Tensor TorchTensors::rebuild(const Rebuild& call)
{
    if (++m_depth > maxNesting) {
        throw malformed();
    }
    const Object& args = call.args;
    const std::string_view name = call.function.shortName();
    const bool isTorch = call.function.fullName().starts_with("torch.");

    if (isTorch && (name == "_rebuild_tensor" || name == "_rebuild_tensor_v2" || name == "_rebuild_tensor_v3")) {
        return dense(call);
    }
    if (isTorch && name == "_rebuild_parameter_with_state") { // (tensor, requires_grad, hooks, attributes)
        return unlessEncoded(required(args.item(0)), call.function, args.item(3));
    }
    if (isTorch && (name == "_rebuild_parameter" || name == "_rebuild_device_tensor_from_cpu_tensor" ||
                    (name == "Parameter" && args.item(0).is(Kind::Call)))) {
        return required(args.item(0));
    }
    if (isTorch && (name == "_rebuild_from_type" || name == "_rebuild_from_type_v2")) {
        // (function, class, its arguments, attributes)
        Tensor tensor = rebuild({args.item(0), args.item(2)});
        if (!tensor) {
            return unknownKind(args.item(1).fullName());
        }
        if (Tensor encoded = parseTorchAo(*this, args.item(1).fullName(), *tensor, args.item(3))) {
            return encoded;
        }
        const Tensor shard = parseRankShard(*this, args.item(1).shortName(), *tensor, args.item(3));
        return shard ? shard : unlessEncoded(tensor, args.item(1), args.item(3));
    }
    if (isTorch && name == "_rebuild_qtensor") {
        return quantized(args);
    }
    if (isTorch && name.starts_with("_rebuild_sparse")) {
        return withinLimits(sparse(args));
    }
    if (isTorch && name == "_rebuild_meta_tensor_no_storage") {
        return absentTensor(dtypeOfGlobal(args.item(0)), shapeOf(args.item(1)), Presence::NotSaved,
                            "it was on the meta device, so only its shape was saved");
    }
    if (isTorch && name == "_rebuild_wrapper_subclass") {
        return unknownKind(args.item(0).fullName(), dtypeOfGlobal(args.item(1)), shapeOf(args.item(2)));
    }
    if (isTorch && name.starts_with("Uninitialized")) {
        return absentTensor(DType::Unknown, {}, Presence::NotSaved, "it belongs to a lazy module that never ran");
    }
    if ((isTorch && name.starts_with("_rebuild_")) || name.ends_with("Tensor")) {
        return unreadable(DType::Unknown, {},
                          fmt::format("it is made by {}, which ckptscope does not decode", call.function.fullName()));
    }
    return nullptr;
}

Tensor TorchTensors::dense(const Rebuild& call)
{
    const StorageRef storage = storageOf(call.args.item(0));
    const bool namesDtype = call.function.shortName().ends_with("v3");
    const DType dtype = namesDtype ? dtypeOfGlobal(call.args.item(6)) : storage.dtype;
    StoredView layout = layoutOf(call.args, storage, dtype);
    if (dtype == DType::Unknown) {
        return unreadable(dtype, layout.shape,
                          fmt::format("its element type {} is unknown",
                                      namesDtype ? call.args.item(6).fullName() : storage.className));
    }
    const Object& flags = call.args.item(namesDtype ? 7 : 6);
    for (const auto& [flag, value] : flags.entries) {
        if (flag->text != "neg" && flag->text != "conj" && value->integer != 0) {
            return unreadable(dtype, layout.shape, fmt::format("its flag '{}' is unknown", flag->text));
        }
    }
    layout.negated = flags["neg"].integer != 0;
    layout.conjugated = flags["conj"].integer != 0;
    return view(storage, std::move(layout));
}

Tensor TorchTensors::view(const StorageRef& storage, StoredView layout)
{
    layout.bigEndian = m_bigEndian;
    Tensor& tensor = m_byView[{storage.key, layout}];
    if (!tensor) {
        try {
            const SourcePtr bytes = m_openStorage(storage);
            if (m_storages.insert(storage.key).second) {
                m_storedBytes = checkedAdd(m_storedBytes, bytes->size());
            }
            tensor = withinLimits(storedTensor(bytes, layout));
        } catch (const Error& error) {
            tensor = unreadable(layout.dtype, layout.shape, error.cause());
        }
    }
    return tensor;
}

Tensor TorchTensors::withinLimits(Tensor tensor)
{
    const int64_t total = checkedAdd(m_tensorBytes, tensor->byteSize());
    if ((total - limits::expansionFloorBytes) / limits::expansion > m_storedBytes) {
        const std::string excess = fmt::format("zero strides, overlaps or sparseness would expand {} to {}",
                                               shortBytes(m_storedBytes), shortBytes(total));
        return unreadable(tensor->dtype(), tensor->shape(), overLimit({}, excess).cause());
    }
    m_tensorBytes = total;
    return tensor;
}

Tensor TorchTensors::quantized(const Object& args)
{
    const StorageRef storage = storageOf(args.item(0));
    const StoredView layout = layoutOf(args, storage, storage.dtype);
    Tensor codes;
    if (storage.packedBits() == 0) {
        codes = view(storage, layout);
    } else if (layout.byteOffset == 0 && layout.strides == contiguousStrides(layout.shape)) {
        codes = unpackedCodes(view(storage, {DType::U8, {storage.count}}), storage.packedBits(), layout.shape);
    } else {
        return unreadable(DType::F32, layout.shape, "it is a view into codes that are packed several to a byte");
    }

    const Object& quantizer = args.item(4);
    const std::string_view scheme = quantizer.item(0).shortName();
    if (storage.dtype != DType::Unknown && scheme == "per_tensor_affine" && quantizer.item(1).is(Kind::Float)) {
        return dequantizedPerTensor(codes, quantizer.item(1).real, integerOf(quantizer.item(2)));
    }
    if (storage.dtype != DType::Unknown && scheme.starts_with("per_channel_affine")) {
        const bool floatZeros = scheme.ends_with("float_qparams");
        return dequantizedPerChannel(codes, channelValues(quantizer.item(1), DType::F64),
                                     channelValues(quantizer.item(2), floatZeros ? DType::F64 : DType::I64),
                                     integerOf(quantizer.item(3)));
    }
    return unreadable(DType::F32, layout.shape,
                      fmt::format("its quantization ({}, {}) is unknown", scheme, storage.className));
}

/// Scales and zero points are tensors, or in files from before torch 1.5 lists.
Tensor TorchTensors::channelValues(const Object& values, DType dtype)
{
    if (!values.isSequence()) {
        return required(values);
    }
    std::string bytes;
    for (const Object* value : values.items) {
        if (dtype == DType::I64) {
            appendLittle<int64_t>(bytes, integerOf(*value));
        } else {
            appendLittle<double>(bytes, value->is(Kind::Float) ? value->real : static_cast<double>(integerOf(*value)));
        }
    }
    return storedTensor(memorySource({}, std::move(bytes)), {dtype, {std::ssize(values.items)}});
}

Tensor TorchTensors::sparse(const Object& args)
{
    const Object& layout = args.item(0);
    const std::string_view name = layout.is(Kind::Global) ? layout.text : layout.arg(0).text;
    const Object& data = args.item(1);
    if (name == "torch.sparse_coo") {
        return densifiedCoo(required(data.item(0)), required(data.item(1)), shapeOf(data.item(2)));
    }
    if (name != "torch.sparse_csr" && name != "torch.sparse_csc" && name != "torch.sparse_bsr" &&
        name != "torch.sparse_bsc") {
        return unreadable(DType::Unknown, {}, fmt::format("its sparse layout '{}' is unknown", name));
    }
    return densifiedCompressed({.byColumn = name.ends_with('c'), .blocked = name.starts_with("torch.sparse_b")},
                               required(data.item(0)), required(data.item(1)), required(data.item(2)),
                               shapeOf(data.item(3)));
}

} // namespace ckptscope
