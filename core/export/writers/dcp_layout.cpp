// A torch.distributed.checkpoint: data files that hold one torch.save archive for each chunk, and a pickled index.

#include "core/export/manifest.h"
#include "core/export/writers/carried_metadata.h"
#include "core/export/writers/torch_archive.h"
#include "core/export/writers/writer.h"
#include "core/pickle/writer.h"
#include "core/tensor/pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ckptscope {
namespace dcp_output {
namespace {

using pickle::Op;

/// A rank reads the whole of each chunk that its shard touches.
constexpr int64_t mostChunkBytes = int64_t{1} << 26;

struct Chunk {
    Box box;
    std::string file;
    int64_t offset = 0;
    int64_t length = 0;
};

/// Archives one after another.
class DataFile {
public:
    explicit DataFile(size_t number) : m_name(fmt::format("__{}_0.distcp", number)) {}

    int64_t size() const { return m_size; }

    Chunk add(Box box, FileLayout archive)
    {
        Chunk chunk{std::move(box), m_name, m_size, archive.size};
        m_size += archive.size;
        m_archives.emplace_back(chunk.offset, std::move(archive));
        return chunk;
    }

    FileLayout layout() &&
    {
        FileLayout file{.name = m_name, .size = m_size, .needsCrcs = true};
        for (const auto& [start, archive] : m_archives) {
            file.placements.push_back({archive.placements[0].output, start + archive.placements[0].offset});
        }
        const auto framingOf = [archives = std::make_shared<Archives>(std::move(m_archives))](size_t index,
                                                                                              uint32_t crc) {
            const auto& [start, archive] = (*archives)[index];
            std::vector<Blob> blobs = archive.framing({&crc, 1});
            std::ranges::for_each(blobs, [shift = start](Blob& blob) { blob.offset += shift; });
            return blobs;
        };
        file.framing = [framingOf, count = file.placements.size()](std::span<const uint32_t> crcs) {
            std::vector<Blob> blobs;
            for (size_t index = 0; index < count; ++index) { // the manifest asks without CRCs, for the front alone
                std::ranges::move(framingOf(index, crcs.empty() ? 0 : crcs[index]), std::back_inserter(blobs));
            }
            return blobs;
        };
        file.framingAround = framingOf;
        return file;
    }

private:
    /// Each with where it starts.
    using Archives = std::vector<std::pair<int64_t, FileLayout>>;

    std::string m_name;
    int64_t m_size = 0;
    Archives m_archives;
};

/// Of whole rows, as FSDP shards.
std::vector<Box> chunkBoxes(const OutputTensor& output)
{
    const Box whole = Box::whole(output.tensor->shape());
    if (output.byteSize() <= mostChunkBytes) {
        return {whole};
    }
    const int64_t rows = std::max<int64_t>(mostChunkBytes / (output.byteSize() / whole.size[0]), 1);
    std::vector<Box> boxes;
    for (int64_t row = 0; row < whole.size[0]; row += rows) {
        Box& box = boxes.emplace_back(whole);
        box.start[0] = row;
        box.size[0] = std::min(rows, whole.size[0] - row);
    }
    return boxes;
}

class IndexWriter {
public:
    using Chunks = std::vector<Chunk>;

    std::string write(const std::vector<OutputTensor>& tensors, const std::vector<const Chunks*>& chunks)
    {
        const auto table = [&](std::string_view name, const auto& addEntries) {
            m_out.string(name).op(Op::EmptyDict).op(Op::Mark);
            for (size_t index = 0; index < tensors.size(); ++index) {
                addEntries(tensors[index], *chunks[index]);
            }
            m_out.op(Op::SetItems);
        };
        open("Metadata");
        table("state_dict_metadata", std::bind_front(&IndexWriter::describe, this));
        table("planner_data", [this](const OutputTensor& output, const Chunks& /*own*/) {
            m_out.string(output.key).op(Op::Mark).string(output.key).op(Op::Tuple);
        });
        table("storage_data", std::bind_front(&IndexWriter::locate, this));
        m_out.string("storage_meta").op(Op::None).string("version").string("1.0.0");
        close();
        return m_out.finish();
    }

private:
    static constexpr std::string_view metadataModule = "torch.distributed.checkpoint.metadata";

    /// An instance, whose attributes follow as names and values.
    void open(std::string_view name, std::string_view module = metadataModule)
    {
        m_out.global(module, name).op(Op::EmptyTuple).op(Op::NewObj).op(Op::EmptyDict).op(Op::Mark);
    }

    void close() { m_out.op(Op::SetItems).op(Op::Build); }

    void size(std::string_view name, const Shape& values)
    {
        m_out.string(name).global("torch", "Size").op(Op::Mark).tuple(values).op(Op::Tuple).op(Op::Reduce);
    }

    /// Its state is (dtype, layout, requires_grad, memory format, pin_memory).
    void properties(DType dtype)
    {
        m_out.string("properties").global(metadataModule, "TensorProperties").op(Op::EmptyTuple).op(Op::NewObj);
        m_out.op(Op::Mark).global("torch", infoOf(dtype).torchName);
        m_out.global("torch.serialization", "_get_layout").op(Op::Mark).string("torch.strided").op(Op::Tuple);
        m_out.op(Op::Reduce).op(Op::NewFalse);
        m_out.global(metadataModule, "_MEM_FORMAT_ENCODING").tuple(Shape{0}).op(Op::Reduce);
        m_out.op(Op::NewFalse).op(Op::Tuple).op(Op::Build);
    }

    void describe(const OutputTensor& output, const Chunks& chunks)
    {
        m_out.string(output.key);
        open("TensorStorageMetadata");
        properties(output.dtype);
        size("size", output.tensor->shape());
        m_out.string("chunks").op(Op::EmptyList).op(Op::Mark);
        for (const Chunk& chunk : chunks) {
            open("ChunkStorageMetadata");
            size("offsets", chunk.box.start);
            size("sizes", chunk.box.size);
            close();
        }
        m_out.op(Op::Appends);
        close();
    }

    void locate(const OutputTensor& output, const Chunks& chunks)
    {
        for (const Chunk& chunk : chunks) {
            open("MetadataIndex");
            m_out.string("fqn").string(output.key).string("index").integer(&chunk - chunks.data());
            size("offset", chunk.box.start);
            close();
            open("_StorageInfo", "torch.distributed.checkpoint.filesystem");
            m_out.string("relative_path").string(chunk.file);
            m_out.string("offset").integer(chunk.offset).string("length").integer(chunk.length);
            close();
        }
    }

    pickle::Writer m_out;
};

std::vector<FileLayout> layOut(const Plan& plan, Selection& selection, const ExportOptions& options)
{
    warnOfMetadataLostInTorch(plan, selection);
    std::vector<DataFile> dataFiles;
    std::map<std::pair<const Recipe*, DType>, std::vector<Chunk>> stored; // tied keys share their chunks
    std::vector<const std::vector<Chunk>*> chunksByKey;
    for (const OutputTensor& output : selection.tensors) {
        const auto [chunks, isNew] = stored.try_emplace({output.tensor.get(), output.dtype});
        chunksByKey.push_back(&chunks->second);
        const std::vector<Box> boxes = isNew ? chunkBoxes(output) : std::vector<Box>();
        for (const Box& box : boxes) {
            const Tensor part = boxes.size() == 1 ? output.tensor : boxOf(output.tensor, box);
            FileLayout archive = layoutBareTensor({output.key, part, output.dtype});
            if (dataFiles.empty() || dataFiles.back().size() + archive.size > options.maxShardBytes) {
                dataFiles.emplace_back(dataFiles.size());
            }
            chunks->second.push_back(dataFiles.back().add(box, std::move(archive)));
        }
    }
    std::vector<FileLayout> files;
    files.reserve(dataFiles.size() + 2);
    for (DataFile& file : dataFiles) {
        files.push_back(std::move(file).layout());
    }
    files.push_back(layoutPlainFile(".metadata", IndexWriter().write(selection.tensors, chunksByKey)));
    files.push_back(layoutPlainFile(std::string(manifestName), manifestText(files)));
    return files;
}

} // namespace
} // namespace dcp_output

OutputWriter dcpWriter()
{
    return {.format = OutputFormat::Dcp,
            .name = "dcp",
            .label = "Distributed checkpoint, for FSDP",
            .endings = {".dcp"},
            .isFolder = true,
            .layOut = dcp_output::layOut};
}

} // namespace ckptscope
