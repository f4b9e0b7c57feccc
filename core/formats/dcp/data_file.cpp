#include "core/formats/dcp/data_file.h"

#include "core/formats/safetensors/safetensors.h"
#include "core/formats/torch/torch_tree.h"
#include "core/io/error.h"
#include "core/io/zstd.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope::dcp {

DataFile::DataFile(const FolderPtr& folder, const std::string& name) : m_source(unopenedFile(folder, name)) {}

SourcePtr DataFile::open(const Place& place) const
{
    SourcePtr item = rangeSource(m_source, place.offset, place.length);
    for (const std::string& transform : place.transforms) {
        if (transform != "stream.zstd/1" || place.transforms.size() > 1) {
            throw Error(ErrorKind::Unsupported, m_source->name(),
                        fmt::format("its items are encoded with '{}'", listSome(place.transforms)),
                        "Save the checkpoint without that extension");
        }
        item = zstdSource(item);
    }
    return item;
}

Node DataFile::readValue(const Place& place) const
{
    const SourcePtr item = open(place);
    if (const std::string head = item->head(32); !looksLikeZip(head) && !looksLikeLegacyTorch(head)) {
        throw damaged(m_source->name(), fmt::format("no item starts at byte {}, where the index says", place.offset));
    }
    TorchFile file = readTorchFile(item);
    return treeOf(file, file.root());
}

Tensor DataFile::readChunk(const Place& place, const std::string& name)
{
    // Nothing announces SerializationFormat.SAFETENSORS. There, every chunk's offset is the start of one blob.
    const SourcePtr rest =
        rangeSource(m_source, place.offset, m_source->size() - std::min(place.offset, m_source->size()));
    Tensor chunk;
    if (const std::string head = rest->head(16); !looksLikeZip(head) && looksLikeSafetensors(head)) {
        const std::scoped_lock lock(m_mutex);
        auto& blob = m_blobs[place.offset];
        if (blob.empty()) {
            for (NamedTensor& entry : readSafetensorsFile(rest, true).tensors) {
                blob.emplace(std::move(entry.key), std::move(entry.tensor));
            }
        }
        chunk = blob[name];
    } else {
        chunk = readValue(place).tensor;
    }
    if (!chunk) {
        throw damaged(m_source->name(), fmt::format("there is no piece of '{}' at byte {}", name, place.offset));
    }
    return chunk;
}

} // namespace ckptscope::dcp
