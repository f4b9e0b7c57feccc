#include "core/io/inflate.h"

#include "core/io/error.h"
#include "core/io/recent_cache.h"

#include <libdeflate.h>
#include <zlib.h>

#include <map>
#include <vector>

namespace ckptscope {
namespace {

constexpr int64_t chunkBytes = int64_t{1} << 17;
constexpr int64_t minSnapshotSpacing = int64_t{1} << 20;
constexpr int64_t maxSnapshots = 256;

/// A position in a deflate stream, with all that is needed to go on from there (about 40 KB).
class Cursor {
public:
    Cursor()
    {
        if (inflateInit2(&m_stream, -MAX_WBITS) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    Cursor(const Cursor& other) : m_consumed(other.m_consumed), m_position(other.m_position), m_crc(other.m_crc)
    {
        if (inflateCopy(&m_stream, const_cast<z_stream*>(&other.m_stream)) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor() { inflateEnd(&m_stream); }

    int64_t position() const { return m_position; }
    uint32_t crc() const { return m_crc; }

    void advance(const ByteSource& compressed, std::span<std::byte> out)
    {
        m_stream.next_out = reinterpret_cast<Bytef*>(out.data());
        m_stream.avail_out = out.size();
        while (m_stream.avail_out > 0) {
            const int64_t wanted = int64_t{m_stream.avail_out} + 1024;
            std::string input = compressed.readString(m_consumed, std::min(wanted, compressed.size() - m_consumed));
            m_stream.next_in = reinterpret_cast<Bytef*>(input.data());
            m_stream.avail_in = input.size();
            const int result = inflate(&m_stream, Z_NO_FLUSH);
            m_consumed += std::ssize(input) - m_stream.avail_in;
            if (result != Z_OK && (result != Z_STREAM_END || m_stream.avail_out > 0)) {
                throw damaged(compressed.name(), "a compressed member does not expand to its declared size");
            }
        }
        m_position += std::ssize(out);
        m_crc = libdeflate_crc32(m_crc, out.data(), out.size());
    }

private:
    z_stream m_stream{};
    int64_t m_consumed = 0;
    int64_t m_position = 0;
    uint32_t m_crc = 0;
};

/// Snapshots let slabs and strided views go back without starting over.
struct Decoder {
    std::mutex mutex;
    std::unique_ptr<Cursor> cursor;
    std::map<int64_t, Cursor> snapshots;
};

constexpr size_t maxDecoders = 8;
RecentCache<Decoder> decoders(maxDecoders);

class InflatedSource : public ByteSource {
public:
    InflatedSource(SourcePtr compressed, int64_t size, uint32_t crc)
        : m_compressed(std::move(compressed)), m_size(size), m_crc(crc)
    {
    }
    ~InflatedSource() override { decoders.forget(this); }

    const std::string& name() const override { return m_compressed->name(); }
    int64_t size() const override { return m_size; }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        const auto decoder = decoders.get(this, [] { return std::make_shared<Decoder>(); });
        const std::scoped_lock lock(decoder->mutex);
        // Taken out of the decoder, so that a cursor that fails half-way is never used again.
        std::unique_ptr<Cursor> cursor = cursorBefore(*decoder, offset);

        std::vector<std::byte> skipped(std::min(chunkBytes, offset - cursor->position()));
        const int64_t spacing = std::max(minSnapshotSpacing, m_size / maxSnapshots);
        while (!out.empty()) {
            if (cursor->position() >= decoder->snapshots.rbegin()->first + spacing) {
                decoder->snapshots.try_emplace(cursor->position(), *cursor);
            }
            if (const int64_t gap = offset - cursor->position(); gap > 0) {
                cursor->advance(*m_compressed, std::span(skipped).first(std::min(gap, chunkBytes)));
            } else {
                const size_t count = std::min<size_t>(out.size(), chunkBytes);
                cursor->advance(*m_compressed, out.first(count));
                out = out.subspan(count);
            }
        }
        if (cursor->position() == m_size && m_crc != 0 && cursor->crc() != m_crc) {
            throw damaged(name(), "a compressed member does not match its checksum");
        }
        decoder->cursor = std::move(cursor);
    }

    static std::unique_ptr<Cursor> cursorBefore(Decoder& decoder, int64_t offset)
    {
        decoder.snapshots.try_emplace(0);
        const Cursor& snapshot = std::prev(decoder.snapshots.upper_bound(offset))->second;
        const Cursor* current = decoder.cursor.get();
        if (current && current->position() <= offset && current->position() >= snapshot.position()) {
            return std::move(decoder.cursor);
        }
        return std::make_unique<Cursor>(snapshot);
    }

    SourcePtr m_compressed;
    int64_t m_size;
    uint32_t m_crc;
};

} // namespace

SourcePtr inflatedSource(SourcePtr compressed, int64_t size, uint32_t crc)
{
    return std::make_shared<InflatedSource>(std::move(compressed), size, crc);
}

} // namespace ckptscope
