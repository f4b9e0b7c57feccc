#include "core/io/gzip.h"

#include "core/io/error.h"
#include "core/io/inflate.h"
#include "core/io/limits.h"
#include "core/io/stopping.h"

#include <fmt/format.h>
#include <zlib.h>

#include <vector>

namespace ckptscope {

SourcePtr gunzipped(const SourcePtr& file)
{
    constexpr int gzipOnly = 16 + MAX_WBITS;
    constexpr int64_t chunkBytes = int64_t{1} << 22;
    z_stream stream{};
    if (inflateInit2(&stream, gzipOnly) != Z_OK) {
        throw std::bad_alloc();
    }
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> ending(&stream, inflateEnd);
    const auto consumed = [&stream] { return static_cast<int64_t>(stream.total_in); };
    const auto expanded = [&stream] { return static_cast<int64_t>(stream.total_out); };
    std::string input;
    std::vector<Bytef> discarded(chunkBytes / 16);
    int64_t headerBytes = 0;
    for (int result = Z_OK; result != Z_STREAM_END;) {
        throwIfStopped();
        if (stream.avail_in == 0) {
            input = file->readString(consumed(), std::min(chunkBytes, file->size() - consumed()));
            stream.next_in = reinterpret_cast<Bytef*>(input.data());
            stream.avail_in = input.size();
        }
        stream.next_out = discarded.data();
        stream.avail_out = discarded.size();
        result = inflate(&stream, headerBytes == 0 ? Z_BLOCK : Z_NO_FLUSH); // the first stops after the header
        headerBytes = headerBytes == 0 ? consumed() : headerBytes;
        if (result != Z_OK && result != Z_STREAM_END) {
            throw result == Z_BUF_ERROR ? truncated(file->name(), "its gzip stream has no end")
                                        : damaged(file->name(), fmt::format("its gzip stream is broken ({})",
                                                                            stream.msg ? stream.msg : "no cause"));
        }
        if (expanded() - limits::gzipFloorBytes > limits::gzipExpansion * file->size()) {
            throw overLimit(file->name(), fmt::format("it expands more than {} times", limits::gzipExpansion));
        }
    }
    if (consumed() != file->size()) {
        throw Error(ErrorKind::Unsupported, file->name(), "more follows its first gzip stream",
                    "Unpack it, and open what is inside");
    }
    return inflatedSource(rangeSource(file, headerBytes, file->size() - headerBytes), expanded(), 0);
}

} // namespace ckptscope
