// What pickle.dump and joblib.dump write, as detectron2 and Paddle do.

#include "core/formats/containers/plain_pickle.h"

#include "core/formats/containers/numpy.h"
#include "core/formats/format.h"
#include "core/formats/torch/torch_tree.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/pickle/placed.h"
#include "core/tensor/transforms.h"
#include "core/tensor/undecoded.h"
#include "core/text/wording.h"

#include <algorithm>
#include <numeric>

namespace ckptscope {
namespace plain {
namespace {

using pickle::Kind;
using pickle::Object;

struct Array {
    const Object& type;
    const Object& shape;
    /// "C", "F", or "K" with `axes`.
    std::string_view order;
    const Object& bytes;
    const Object& axes = pickle::none();
};

std::optional<Array> arrayIn(const Object& object)
{
    if (pickle::isJoblibArray(object)) {
        return Array{object.attribute("dtype"), object.attribute("shape"), object.attribute("order").text, object};
    }
    const std::string_view maker =
        object.is(Kind::Call) && object.fullName().starts_with("numpy.") ? object.shortName() : "";
    if (const Object* state = object.state; state && maker == "_reconstruct") {
        return Array{state->item(2), state->item(1), state->item(3).integer != 0 ? "F" : "C", state->item(4)};
    }
    if (maker == "_frombuffer") {
        return Array{object.arg(1), object.arg(2), object.arg(3).text, object.arg(0), object.arg(4)};
    }
    return std::nullopt;
}

Tensor tensorOf(const Array& array, DType dtype, const pickle::PlacedGraph& placed)
{
    StoredView view{.dtype = dtype, .shape = shapeOf(array.shape)};
    const int64_t size = checkedMultiply(elementCount(view.shape), sizeOf(dtype));
    const SourcePtr bytes = placed.bytesOf(array.bytes, size);
    Shape axes(view.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    const bool isPermuted = array.order == "K" && std::ranges::is_permutation(shapeOf(array.axes), axes);
    if (!bytes || bytes->size() != size || !array.type.state ||
        (array.order != "C" && array.order != "F" && !isPermuted)) {
        throw damaged({}, "the array is not described as numpy does it");
    }
    view.bigEndian = array.type.state->item(1).text == ">";
    view.strides = array.order == "F" ? numpy::stridesByColumns(view.shape) : Shape();
    const Tensor stored = storedTensor(bytes, std::move(view));
    return isPermuted ? permuted(stored, shapeOf(array.axes)) : stored;
}

std::unordered_map<const Object*, Tensor> arraysOf(const pickle::PlacedGraph& placed, Contents& notes)
{
    const bool isPaddle = (*placed.graph.root)["StructuredToParameterName@@"].is(Kind::Dict);
    if ((*placed.graph.root)["UnpackBigParamInfor@@"].is(Kind::Dict)) {
        throw Error(ErrorKind::Unsupported, {}, "Paddle has cut its large parameters into flat slices",
                    "Load it in Paddle, and save it again with protocol=4");
    }
    std::unordered_map<const Object*, Tensor> arrays;
    bool mayHideBf16 = false;
    int64_t total = 0;
    for (const Object& object : placed.graph.objects) {
        if (object.is(Kind::Call) && object.fullName().starts_with("numpy.ma.") && object.state) {
            arrays[&object] = absentTensor(DType::Unknown, {}, Presence::Unreadable, "it is a masked array");
        }
        const std::optional<Array> array = arrayIn(object);
        const std::string code = array && array->type.arg(0).is(Kind::String) ? array->type.arg(0).text : "";
        if (!array || code.find_first_of("USO") == 0) {
            continue;
        }
        // numpy has no bfloat16, so Paddle and others keep its bits as uint16.
        const std::optional<DType> dtype = isPaddle && code == "u2" ? DType::BF16 : numpy::dtypeOf(code);
        mayHideBf16 = mayHideBf16 || dtype == DType::U16;
        try {
            arrays[&object] =
                dtype ? tensorOf(*array, *dtype, placed) : numpy::unreadableArray(code, shapeOf(array->shape));
        } catch (const Error& error) {
            arrays[&object] = absentTensor(DType::Unknown, {}, Presence::Unreadable, error.cause());
        }
        total = checkedAdd(total, arrays[&object]->byteSize());
    }
    if ((total - limits::expansionFloorBytes) / limits::expansion > placed.source->size()) {
        throw overLimit({}, "its arrays share their bytes so often that they would take " + shortBytes(total));
    }
    if (mayHideBf16) {
        notes.addDoubt("It has arrays of uint16, which are kept so, but which may be the bits of bfloat16");
    }
    return arrays;
}

/// Each is a small legacy torch file. Its call becomes the reference that torch.save would have written.
std::map<std::string, SourcePtr> takeStorages(pickle::PlacedGraph& placed)
{
    std::deque<Object>& objects = placed.graph.objects;
    const auto made = [&objects](Object object) { return &objects.emplace_back(std::move(object)); };
    std::map<std::string, SourcePtr> storages;
    for (size_t index = 0, count = objects.size(); index < count; ++index) {
        Object& call = objects[index];
        const bool isStorage = call.is(Kind::Call) && call.fullName() == "torch.storage._load_from_bytes";
        if (const SourcePtr file = isStorage ? placed.bytesOf(call.arg(0)) : nullptr) {
            const auto [reference, bytes] = readLoneStorage(file);
            const std::string key = std::to_string(index);
            storages[key] = bytes;
            call = {.kind = Kind::Persistent,
                    .args = made({.kind = Kind::Tuple,
                                  .items = {made({.kind = Kind::String, .text = "storage"}),
                                            made({.kind = Kind::Global, .text = "torch." + reference.className}),
                                            made({.kind = Kind::String, .text = key}), &pickle::none(),
                                            made({.kind = Kind::Int, .integer = reference.count})}})};
        }
    }
    return storages;
}

Contents read(const Candidate& file, bool /*useMasters*/)
{
    Contents contents{.format = "plain pickle", .files = {file.source()}};
    contents.tree = plainPickleTree(file.source(), contents);
    if (!holdsAnyTensor(contents.tree)) {
        throw Error(ErrorKind::NotACheckpoint, {}, "it is a plain pickle with no tensor, and no numpy array of numbers",
                    "Load it in Python, and save its weights with torch.save");
    }
    return contents;
}

} // namespace
} // namespace plain

Node plainPickleTree(const SourcePtr& pickle, Contents& notes)
{
    pickle::PlacedGraph placed = pickle::readPlaced(pickle);
    const std::map<std::string, SourcePtr> storages = plain::takeStorages(placed);
    auto arrays = storages.empty() ? plain::arraysOf(placed, notes) : decltype(TorchFile::arrays)();
    const auto openStorage = [&storages](const StorageRef& storage) {
        return storages.contains(storage.key) ? storages.at(storage.key)
                                              : throw damaged({}, "its storage lies outside the pickle");
    };
    TorchFile file{.format = notes.format,
                   .source = pickle,
                   .graph = std::move(placed.graph),
                   .tensors = TorchTensors(openStorage, false),
                   .arrays = std::move(arrays)};
    if (file.graph.bytes < pickle->size()) {
        notes.addDoubt("More follows the first pickle in the file, and is not read");
    }
    return treeOf(file, file.root());
}

Format plainPickleFormat()
{
    return {
        .id = "pickle",
        .name = "Plain pickle",
        .endings = {".pkl", ".pickle", ".joblib", ".pdparams"},
        .claims =
            [](const Candidate& file) {
                const std::string& head = file.head();
                return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
            },
        .read = plain::read,
    };
}

} // namespace ckptscope
