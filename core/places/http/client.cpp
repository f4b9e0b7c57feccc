#include "core/places/http/client.h"

#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cstring>
#include <mutex>

namespace ckptscope::http {
namespace {

std::chrono::seconds askedToWait(const Reply& reply)
{
    static const RE2 untilReset(R"(\bt=(\d{1,9}))");
    int64_t seconds = parseNatural(reply.header("retry-after")).value_or(0);
    if (reply.status == 429 && seconds == 0) {
        RE2::PartialMatch(reply.header("ratelimit"), untilReset, &seconds);
    }
    return std::chrono::seconds(std::min<int64_t>(seconds, INT32_MAX));
}

/// Returns false if another try would not change the reply.
bool waitToRetry(const Reply& reply, Retries& retries)
{
    const bool isBusy = reply.status == 408 || reply.status == 429 || (reply.status >= 500 && reply.status != 501);
    if (isBusy || !reply.fault.empty()) {
        retries.after(isBusy ? fmt::format("the server is busy or failing (HTTP {})", reply.status) : reply.fault,
                      askedToWait(reply));
    }
    return isBusy || !reply.fault.empty();
}

struct ContentRange {
    int64_t first = 0;
    int64_t last = 0;
    std::optional<int64_t> whole{};
};

std::optional<ContentRange> contentRangeOf(const Reply& reply)
{
    static const RE2 pattern(R"(bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*))");
    ContentRange range;
    std::string whole;
    if (!RE2::FullMatch(reply.header("content-range"), pattern, &range.first, &range.last, &whole)) {
        return std::nullopt;
    }
    range.whole = parseNatural(whole);
    return range;
}

class RangeFetcher {
public:
    explicit RangeFetcher(File file) : m_file(std::move(file)) {}

    void read(int64_t offset, std::span<std::byte> out)
    {
        std::optional<Retries> retries;
        for (bool mayGoStraight = true; !out.empty();) {
            Request request = m_file.request();
            const std::string place = request.place;
            const std::string target = mayGoStraight ? knownTarget() : "";
            request.headers.push_back(fmt::format("Range: bytes={}-{}", offset, offset + std::ssize(out) - 1));
            const auto [reply, count] = fetch(target.empty() ? request : redirected(request, target), offset, out);
            offset += count;
            out = out.subspan(count);
            if (!retries || count > 0) {
                retries.emplace(place);
            }
            if (count > 0) {
                rememberTarget(reply.url == request.url ? "" : reply.url);
            } else if (!target.empty() && reply.status / 100 == 4 && reply.status != 429) {
                mayGoStraight = false; // its signature has expired
            } else if (reply.status == 404 || reply.status == 412 || reply.status == 416) {
                throw m_file.version.empty() ? m_file.explain(reply) : changedWhileRead(place);
            } else if (!waitToRetry(reply, *retries)) {
                if (!reply.isSuccess()) {
                    throw m_file.explain(reply);
                }
                retries->after("the server sent none of the bytes that were asked for");
            }
        }
    }

private:
    /// With the number of bytes that it put at the front of `out`.
    std::pair<Reply, int64_t> fetch(const Request& request, int64_t offset, std::span<std::byte> out) const
    {
        std::optional<ContentRange> range;
        int64_t position = 0;
        int64_t done = 0;
        Reply reply = transfer(request, [&](const Reply& head, std::string_view bytes) {
            if (!range) {
                range = checkedRange(request.place, head, offset);
                position = range->first;
            }
            if (position + std::ssize(bytes) > range->last + 1) {
                throw RemoteFailure(request.place, "the server sent more bytes than its range has",
                                    "Download the file, and open the copy");
            }
            const int64_t skipped = offset + done - position;
            if (const int64_t count = std::min(std::ssize(bytes) - skipped, std::ssize(out) - done); count > 0) {
                std::memcpy(&out[done], &bytes[skipped], count);
                done += count;
            }
            position += std::ssize(bytes);
            return done < std::ssize(out) || position > range->last; // a reply that ends keeps its connection
        });
        return {std::move(reply), done};
    }

    ContentRange checkedRange(const std::string& place, const Reply& reply, int64_t offset) const
    {
        // A server without ranges will do for a config, but would send weights again for every read.
        constexpr int64_t mostSkipped = int64_t{1} << 24;
        const std::optional<int64_t> whole = wholeSizeOf(reply);
        const std::optional<int64_t> length = parseNatural(reply.header("content-length"));
        std::optional<ContentRange> range = contentRangeOf(reply);
        if (const std::string version = versionOf(reply);
            (!m_file.version.empty() && !version.empty() && version != m_file.version) ||
            (range && whole && whole != m_file.size)) {
            throw changedWhileRead(place);
        }
        if (!range && reply.status == 200 && whole == m_file.size) {
            range = {0, m_file.size - 1};
        }
        const std::string encoding = reply.header("content-encoding");
        if (!range || range->first > offset || offset - range->first > mostSkipped ||
            (length && length != range->last - range->first + 1) || (!encoding.empty() && encoding != "identity")) {
            throw RemoteFailure(place, "the server does not send the range of bytes that is asked for",
                                "Download the file, and open the copy");
        }
        return *range;
    }

    /// Where the last redirect led. To go there directly saves a round trip, and the Hub's count of requests.
    std::string knownTarget()
    {
        const std::scoped_lock lock(m_mutex);
        return m_target;
    }

    void rememberTarget(std::string url)
    {
        const std::scoped_lock lock(m_mutex);
        m_target = std::move(url);
    }

    File m_file;
    std::mutex m_mutex;
    std::string m_target;
};

} // namespace

Reply send(const Request& request, int retries, const BodySink& sink)
{
    for (Retries tries(request.place, retries);;) {
        if (Reply reply = transfer(request, sink); !waitToRetry(reply, tries)) {
            return reply;
        }
    }
}

RemoteFailure unexpected(const std::string& place, const Reply& reply)
{
    return {place, fmt::format("the server answered with HTTP {}", reply.status),
            "Check the place, and that you may read it"};
}

std::string versionOf(const Reply& reply)
{
    std::string tag = reply.header("etag");
    std::erase(tag, '"');
    return tag.empty() ? reply.header("last-modified") : tag;
}

std::optional<int64_t> wholeSizeOf(const Reply& reply)
{
    const std::optional<ContentRange> range = contentRangeOf(reply);
    return range ? range->whole : reply.status == 200 ? parseNatural(reply.header("content-length")) : std::nullopt;
}

RangeReader rangesOf(File file)
{
    return [fetcher = std::make_shared<RangeFetcher>(std::move(file))](int64_t offset, std::span<std::byte> out) {
        fetcher->read(offset, out);
    };
}

} // namespace ckptscope::http
