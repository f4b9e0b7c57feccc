#include "core/places/s3/upload.h"

#include "core/io/checked.h"
#include "core/io/stopping.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace ckptscope::s3 {
namespace {

/// S3 takes 10,000 parts, of at least 5 MiB each.
constexpr int64_t leastPartBytes = int64_t{8} << 20;
constexpr int64_t mostParts = 10'000;
constexpr int64_t bytesInFlight = int64_t{64} << 20;
constexpr const char* markName = "x-amz-meta-ckptscope-upload";
constexpr const char* binaryType = "Content-Type: application/octet-stream";

/// Putting the parts together can fail after the status has been sent.
bool hasWorked(const http::Reply& reply)
{
    return reply.isSuccess() && !contains(reply.body, "<Error>");
}

} // namespace

Upload::Upload(std::shared_ptr<Bucket> bucket, std::string key, int64_t size)
    : m_bucket(std::move(bucket)),
      m_key(std::move(key)),
      m_size(size),
      m_partBytes(std::max(leastPartBytes, dividedUp(size, mostParts))),
      m_mark(fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()())),
      m_tags(std::max<int64_t>(dividedUp(size, m_partBytes), 1))
{
    const http::Reply reply =
        m_bucket->send({"POST", m_key, {{"uploads", ""}}, {binaryType, fmt::format("{}: {}", markName, m_mark)}});
    m_id = textIn(reply.body, "UploadId");
    if (!reply.isSuccess() || m_id.empty()) {
        throw m_bucket->failureOf(m_key, reply);
    }
}

Upload::~Upload()
{
    m_sending.clear();
    if (!m_id.empty()) {
        sendQuietly({"DELETE", m_key, {{"uploadId", m_id}}});
    }
}

void Upload::write(int64_t offset, std::span<const std::byte> bytes)
{
    const std::scoped_lock lock(m_mutex);
    const int64_t end = offset + std::ssize(bytes);
    for (auto gap = m_written.gapFrom(offset); gap.start < end; gap = m_written.gapFrom(gap.start)) {
        const int64_t index = gap.start / m_partBytes;
        const int64_t length = std::min({gap.end, end, (index + 1) * m_partBytes}) - gap.start;
        Part& part = m_filling[index];
        if (!part.memory) {
            part.memory = std::make_unique<Pages>(std::min(m_partBytes, m_size - index * m_partBytes));
        }
        std::ranges::copy(bytes.subspan(gap.start - offset, length), &part.memory->bytes()[gap.start % m_partBytes]);
        m_written.add(gap.start, length, 0);
        part.filled += length;
        if (part.filled == std::ssize(part.memory->bytes())) {
            sendPart(index, std::move(m_filling.extract(index).mapped().memory));
        }
    }
}

void Upload::sendPart(int64_t index, std::unique_ptr<Pages> memory)
{
    while (std::ssize(m_sending) >= std::max<int64_t>(bytesInFlight / m_partBytes, 2)) {
        std::future<void> oldest = std::move(m_sending.front());
        m_sending.pop_front();
        oldest.get();
    }
    m_sending.push_back(std::async(std::launch::async, [this, index, memory = std::move(memory), stop = currentStop()] {
        const std::span<const std::byte> bytes = memory ? memory->bytes() : std::span<std::byte>();
        const StopScope scope(stop);
        const http::Reply reply = m_bucket->send(
            {"PUT", m_key, {{"partNumber", std::to_string(index + 1)}, {"uploadId", m_id}}, {binaryType}, bytes});
        if (!reply.isSuccess() || reply.header("etag").empty()) {
            throw m_bucket->failureOf(m_key, reply);
        }
        m_tags[index] = reply.header("etag");
    }));
}

void Upload::close()
{
    if (m_written.coveredBytes() != m_size) {
        throw std::logic_error("an upload has a hole");
    }
    if (m_size == 0) {
        sendPart(0, {});
    }
    for (std::future<void>& part : std::exchange(m_sending, {})) {
        part.get();
    }
}

void Upload::publish(bool replace)
{
    std::string xml = "<CompleteMultipartUpload>";
    for (size_t index = 0; index < m_tags.size(); ++index) {
        xml += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", index + 1, m_tags[index]);
    }
    xml += "</CompleteMultipartUpload>";
    Call call{"POST", m_key, {{"uploadId", m_id}}, {"Content-Type: application/xml"}, std::as_bytes(std::span(xml))};
    if (!replace) {
        call.headers.emplace_back("If-None-Match: *");
    }
    http::Reply reply = m_bucket->send(call);
    if (!replace && textIn(reply.body, "Code") == "NotImplemented") { // the caller has just seen that it is absent
        call.headers.pop_back();
        reply = m_bucket->send(call);
    }
    if (!hasWorked(reply) && !isOurs()) {
        if (reply.status == 412) {
            throw Error(ErrorKind::Refused, m_bucket->placeOf(m_key), "it already exists", Remedy::ReplaceOutput);
        }
        throw m_bucket->failureOf(m_key, reply);
    }
    m_id.clear();
}

void Upload::withdraw() noexcept
{
    if (m_id.empty()) {
        sendQuietly({"DELETE", m_key});
    }
}

bool Upload::isOurs()
{
    return m_bucket->send({"HEAD", m_key}).header(markName) == m_mark;
}

void Upload::sendQuietly(const Call& call) noexcept
{
    try {
        const std::stop_source never;
        const StopScope unstopped(never.get_token()); // a cancelled export clears up too
        m_bucket->send(call, 1);
    } catch (const std::exception&) {
        return; // the failure that led here is the one to report
    }
}

} // namespace ckptscope::s3
