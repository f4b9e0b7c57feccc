#include "core/io/zstd.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/recent_cache.h"

#include <fmt/format.h>
#include <zstd.h>

#include <cstring>
#include <deque>

namespace ckptscope {
namespace {

constexpr int64_t blockBytes = int64_t{1} << 20;
/// A zstd decoder cannot be copied, so going back further than this starts over. It covers slabs that threads
/// take out of order.
constexpr size_t keptBlocks = 16;
constexpr size_t maxZstdDecoders = 8;

class ZstdDecoder {
public:
    std::mutex mutex;

    /// Shorter than blockBytes at the end of the stream.
    const std::string& block(const ByteSource& compressed, int64_t number)
    {
        if (!m_context || number < m_firstBlock) {
            m_context.reset(ZSTD_createDCtx());
            if (!m_context) {
                throw std::bad_alloc();
            }
            m_blocks.clear();
            m_firstBlock = m_consumed = 0;
            m_inFrame = false;
        }
        while (number >= m_firstBlock + std::ssize(m_blocks)) {
            // Taken out, so that a context that fails half-way is never used again.
            Context context = std::move(m_context);
            m_blocks.push_back(next(compressed, *context));
            m_context = std::move(context);
            if (m_blocks.size() > keptBlocks) {
                m_blocks.pop_front();
                ++m_firstBlock;
            }
        }
        return m_blocks[number - m_firstBlock];
    }

private:
    struct Free {
        void operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }
    };
    using Context = std::unique_ptr<ZSTD_DCtx, Free>;

    std::string next(const ByteSource& compressed, ZSTD_DCtx& context)
    {
        std::string bytes(blockBytes, '\0');
        ZSTD_outBuffer out{bytes.data(), bytes.size(), 0};
        while (out.pos < out.size && (m_inFrame || m_consumed < compressed.size())) {
            const std::string input =
                compressed.readString(m_consumed, std::min(blockBytes / 4, compressed.size() - m_consumed));
            ZSTD_inBuffer in{input.data(), input.size(), 0};
            const size_t before = out.pos;
            const size_t result = ZSTD_decompressStream(&context, &out, &in);
            if (ZSTD_isError(result) != 0) {
                throw damaged(compressed.name(), std::string("zstd says: ") + ZSTD_getErrorName(result));
            }
            m_consumed += static_cast<int64_t>(in.pos);
            // Writers may flush a frame without ending it; what reads the bytes notices a real cut.
            m_inFrame = result != 0 && (in.pos > 0 || out.pos > before);
        }
        bytes.resize(out.pos);
        return bytes;
    }

    Context m_context;
    std::deque<std::string> m_blocks;
    int64_t m_firstBlock = 0;
    int64_t m_consumed = 0;
    bool m_inFrame = false;
};

RecentCache<ZstdDecoder> zstdDecoders(maxZstdDecoders);

class ZstdSource : public ByteSource {
public:
    explicit ZstdSource(SourcePtr compressed) : m_compressed(std::move(compressed))
    {
        auto decoder = std::make_shared<ZstdDecoder>();
        for (int64_t number = 0; m_size == number * blockBytes; ++number) {
            m_size += std::ssize(decoder->block(*m_compressed, number));
            if (m_size > limits::zstdBytes) {
                throw overLimit(m_compressed->name(),
                                fmt::format("an item decompresses to more than {} GiB", limits::zstdBytes >> 30));
            }
        }
        zstdDecoders.get(this, [&decoder] { return decoder; });
    }
    ~ZstdSource() override { zstdDecoders.forget(this); }

    const std::string& name() const override { return m_compressed->name(); }
    int64_t size() const override { return m_size; }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        const auto decoder = zstdDecoders.get(this, [] { return std::make_shared<ZstdDecoder>(); });
        const std::scoped_lock lock(decoder->mutex);
        while (!out.empty()) {
            const std::string_view block = decoder->block(*m_compressed, offset / blockBytes);
            const std::string_view part = block.substr(offset % blockBytes, out.size());
            std::memcpy(out.data(), part.data(), part.size());
            out = out.subspan(part.size());
            offset += std::ssize(part);
        }
    }

    SourcePtr m_compressed;
    int64_t m_size = 0;
};

} // namespace

SourcePtr zstdSource(SourcePtr compressed)
{
    return std::make_shared<ZstdSource>(std::move(compressed));
}

} // namespace ckptscope
