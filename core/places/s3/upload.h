#pragma once

#include "core/io/crc.h"
#include "core/io/platform/memory.h"
#include "core/places/s3/bucket.h"

#include <deque>
#include <future>

namespace ckptscope::s3 {

/// An object that threads write at any position, roughly front to back. Each part is sent when it is full. Nothing
/// shows in the bucket until it is published, and what was sent is discarded unless it is.
class Upload {
public:
    /// The memory of the parts that are being filled and sent.
    static constexpr int64_t usualBytes = int64_t{100} << 20;

    Upload(std::shared_ptr<Bucket> bucket, std::string key, int64_t size);
    Upload(const Upload&) = delete;
    Upload& operator=(const Upload&) = delete;
    ~Upload();

    /// Bytes that come a second time are passed over.
    void write(int64_t offset, std::span<const std::byte> bytes);
    /// Waits until every part has arrived.
    void close();
    void publish(bool replace);
    /// Deletes the published object again, if it can.
    void withdraw() noexcept;

private:
    struct Part {
        /// Not on the heap, where each thread would keep some that were sent.
        std::unique_ptr<Pages> memory{};
        int64_t filled = 0;
    };

    void sendPart(int64_t index, std::unique_ptr<Pages> memory);
    bool isOurs();
    void sendQuietly(const Call& call) noexcept;

    std::shared_ptr<Bucket> m_bucket;
    std::string m_key;
    int64_t m_size;
    int64_t m_partBytes;
    /// Stored with the object, to recognise it if the reply to publishing it is lost.
    std::string m_mark;
    std::string m_id;

    std::mutex m_mutex;
    CrcRuns m_written;
    std::map<int64_t, Part> m_filling;
    std::vector<std::string> m_tags;
    std::deque<std::future<void>> m_sending;
};

} // namespace ckptscope::s3
