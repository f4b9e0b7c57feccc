#include "core/export/layout.h"
#include "core/export/writers/carried_metadata.h"
#include "core/export/writers/lightning.h"
#include "core/export/writers/torch_archive.h"
#include "core/export/writers/writer.h"
#include "core/pickle/writer.h"

#include <charconv>
#include <map>

namespace ckptscope {
namespace {

using pickle::Op;

void pickleTensor(pickle::Writer& out, const OutputTensor& output, size_t storage)
{
    const DTypeInfo& type = infoOf(output.dtype);
    const Shape& shape = output.tensor->shape();
    const bool untyped = type.torchStorage.empty();

    out.global("torch._utils", untyped ? "_rebuild_tensor_v3" : "_rebuild_tensor_v2").op(Op::Mark);
    out.op(Op::Mark).string("storage");
    out.global(untyped ? "torch.storage" : "torch", untyped ? "UntypedStorage" : type.torchStorage);
    out.string(std::to_string(storage)).string("cpu").integer(untyped ? output.byteSize() : output.tensor->count());
    out.op(Op::Tuple).op(Op::BinPersId);

    out.integer(0).tuple(shape).tuple(contiguousStrides(shape));
    out.op(Op::NewFalse);                                                       // requires_grad
    out.global("collections", "OrderedDict").op(Op::EmptyTuple).op(Op::Reduce); // backward hooks
    if (untyped) {
        out.global("torch", type.torchName);
    }
    out.op(Op::Tuple).op(Op::Reduce);
}

void pickleScalar(pickle::Writer& out, Node::Kind kind, const std::string& text)
{
    const auto parsed = [&text](auto number) {
        std::from_chars(text.data(), text.data() + text.size(), number);
        return number;
    };
    switch (kind) {
    case Node::Kind::None: out.op(Op::None); break;
    case Node::Kind::Bool: out.op(text == "True" ? Op::NewTrue : Op::NewFalse); break;
    case Node::Kind::Int: out.integer(parsed(int64_t{0})); break;
    case Node::Kind::Float: out.real(parsed(0.0)); break;
    default: out.string(text);
    }
}

void picklePlain(pickle::Writer& out, const Node& node)
{
    if (node.is(Node::Kind::Dict)) {
        out.op(Op::EmptyDict);
        for (const Node& child : node.children) {
            pickleScalar(out, child.nameKind, child.name);
            picklePlain(out, child);
            out.op(Op::SetItem);
        }
    } else if (node.is(Node::Kind::List)) {
        const bool isTuple = node.text == "tuple";
        (isTuple ? out : out.op(Op::EmptyList)).op(Op::Mark);
        for (const Node& child : node.children) {
            picklePlain(out, child);
        }
        out.op(isTuple ? Op::Tuple : Op::Appends);
    } else {
        pickleScalar(out, node.kind, node.text);
    }
}

FileLayout archiveOf(std::vector<Placement> storages, std::string pickled)
{
    FileLayout file{.placements = std::move(storages), .needsCrcs = true};
    // There is no .format_version on purpose: it would promise torch's exact zip layout, and a loader that
    // calculates offsets from it would read wrong values.
    const std::vector<std::pair<std::string, std::string>> records{
        {"data.pkl", std::move(pickled)}, {"byteorder", "little"}, {"version", "3\n"}};
    ZipLayout zip;
    std::vector<Blob> blobs;
    std::vector<uint32_t> recordCrcs;
    for (const auto& [name, bytes] : records) {
        blobs.push_back({zip.add("archive/" + name, std::ssize(bytes)), bytes});
        recordCrcs.push_back(crc32Of(std::as_bytes(std::span(bytes))));
    }
    for (size_t storage = 0; storage < file.placements.size(); ++storage) {
        Placement& placement = file.placements[storage];
        placement.offset = zip.add("archive/data/" + std::to_string(storage), placement.output.byteSize());
    }
    file.size = zip.fileSize();
    file.headerOf = [zip, first = records.size()](size_t placement, uint32_t crc) {
        return zip.headerOf(first + placement, crc);
    };
    file.framing = [zip = std::move(zip), blobs = std::move(blobs), recordCrcs](std::span<const uint32_t> tensorCrcs) {
        std::vector<uint32_t> crcs = recordCrcs;
        crcs.insert(crcs.end(), tensorCrcs.begin(), tensorCrcs.end());
        std::vector<Blob> all = zip.framing(crcs);
        all.insert(all.end(), blobs.begin(), blobs.end());
        return all;
    };
    return file;
}

} // namespace

FileLayout layoutTorch(std::span<const OutputTensor> tensors, Wrap wrap, const std::vector<Node>& beside)
{
    std::vector<Placement> placements;
    std::map<std::pair<const Recipe*, DType>, size_t> storages;
    pickle::Writer out;
    if (wrap != Wrap::None) {
        picklePlain(out, {.kind = Node::Kind::Dict, .children = beside});
        out.string("state_dict");
    }
    out.op(Op::EmptyDict);
    for (const OutputTensor& output : tensors) {
        const auto [storage, isNew] = storages.try_emplace({output.tensor.get(), output.dtype}, storages.size());
        if (isNew) {
            placements.push_back({output});
        }
        pickleTensor(out.string(output.key), output, storage->second);
        out.op(Op::SetItem);
    }
    if (wrap != Wrap::None) {
        out.op(Op::SetItem);
    }

    return archiveOf(std::move(placements), out.finish());
}

FileLayout layoutBareTensor(const OutputTensor& output)
{
    pickle::Writer out;
    pickleTensor(out, output, 0);
    return archiveOf({{output}}, out.finish());
}

OutputWriter torchWriter()
{
    const auto layOut = [](const Plan& plan, Selection& selection, const ExportOptions& options) {
        warnOfMetadataLostInTorch(plan, selection);
        const std::vector<Node> beside = options.wrap == Wrap::Lightning
                                             ? lightningEntries(*plan.checkpoint, selection.warnings)
                                             : std::vector<Node>();
        return std::vector{layoutTorch(selection.tensors, options.wrap, beside)};
    };
    return {.format = OutputFormat::Torch,
            .name = "torch",
            .label = "torch file",
            .endings = {".pt", ".pth", ".bin", ".ckpt"},
            .canWrap = true,
            .layOut = layOut};
}

} // namespace ckptscope
