#include "core/formats/dcp/data_file.h"

#include "core/formats/safetensors/safetensors.h"
#include "core/formats/torch/torch_tree.h"
#include "core/io/error.h"
#include "core/io/zstd.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ckptscope::dcp {
namespace {

/// A file in which an item's two ends are read once each. Its archive has all but the values there, in a dozen places.
class WithItemEnds : public ByteSource {
public:
    WithItemEnds(SourcePtr file, const Place& place) : m_file(std::move(file))
    {
        constexpr int64_t endBytes = 1536;
        const int64_t first = std::clamp<int64_t>(place.offset, 0, size());
        const int64_t length = std::clamp<int64_t>(place.length, 0, size() - first);
        const int64_t headBytes = length <= 4 * endBytes ? length : endBytes;
        m_ends.emplace(first, m_file->readString(first, headBytes));
        if (headBytes < length) {
            m_ends.emplace(first + length - endBytes, m_file->readString(first + length - endBytes, endBytes));
        }
    }

    const std::string& name() const override { return m_file->name(); }
    int64_t size() const override { return m_file->size(); }
    void expect(int64_t offset, int64_t length, ReadPlan& plan) const override { m_file->expect(offset, length, plan); }
    /// A piece keeps its source, and there may be a million. Only before other threads know of this.
    void forgetEnds() { m_ends.clear(); }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        for (const auto& [start, bytes] : m_ends) {
            if (offset >= start && offset + std::ssize(out) <= start + std::ssize(bytes)) {
                std::memcpy(out.data(), &bytes[offset - start], out.size());
                return;
            }
        }
        m_file->read(offset, out);
    }

    SourcePtr m_file;
    std::map<int64_t, std::string> m_ends;
};

SourcePtr itemIn(const SourcePtr& file, const Place& place)
{
    SourcePtr item = rangeSource(file, place.offset, place.length);
    for (const std::string& transform : place.transforms) {
        if (transform != "stream.zstd/1" || place.transforms.size() > 1) {
            throw Error(ErrorKind::Unsupported, file->name(),
                        fmt::format("its items are encoded with '{}'", listSome(place.transforms)),
                        "Save the checkpoint without that extension");
        }
        item = zstdSource(item);
    }
    return item;
}

Node valueIn(const SourcePtr& file, const Place& place)
{
    const SourcePtr item = itemIn(file, place);
    if (const std::string head = item->head(32); !looksLikeZip(head) && !looksLikeLegacyTorch(head)) {
        throw damaged(file->name(), fmt::format("no item starts at byte {}, where the index says", place.offset));
    }
    TorchFile archive = readTorchFile(item);
    return treeOf(archive, archive.root());
}

} // namespace

DataFile::DataFile(const FolderPtr& folder, const std::string& name) : m_source(unopenedFile(folder, name)) {}

SourcePtr DataFile::open(const Place& place) const
{
    return itemIn(std::make_shared<WithItemEnds>(m_source, place), place);
}

Node DataFile::readValue(const Place& place) const
{
    return valueIn(m_source, place);
}

Tensor DataFile::readChunk(const Place& place, const std::string& name)
{
    // Nothing announces SerializationFormat.SAFETENSORS. There, every chunk's offset is the start of one blob.
    const SourcePtr rest =
        rangeSource(m_source, place.offset, m_source->size() - std::min(place.offset, m_source->size()));
    const auto ends = std::make_shared<WithItemEnds>(m_source, place);
    Tensor chunk;
    if (const std::string head = rangeSource(ends, place.offset, rest->size())->head(16);
        !looksLikeZip(head) && looksLikeSafetensors(head)) {
        const std::scoped_lock lock(m_mutex);
        auto& blob = m_blobs[place.offset];
        if (blob.empty()) {
            for (NamedTensor& entry : readSafetensorsFile(rest, true).tensors) {
                blob.emplace(std::move(entry.key), std::move(entry.tensor));
            }
        }
        chunk = blob[name];
    } else {
        chunk = valueIn(ends, place).tensor;
        ends->forgetEnds();
    }
    if (!chunk) {
        throw damaged(m_source->name(), fmt::format("there is no piece of '{}' at byte {}", name, place.offset));
    }
    return chunk;
}

} // namespace ckptscope::dcp
