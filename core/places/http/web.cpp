// Files at plain URLs. A web server has no listings, so a file's neighbours are asked for by name.

#include "core/places/http/client.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

class WebStore : public Store {
public:
    explicit WebStore(RemotePlace place) : m_place(std::move(place)) {}

    std::vector<RemoteEntry> list(const std::string& path) const override
    {
        throw Error(ErrorKind::Unsupported, m_place.at(path).text(), "a web server's folders cannot be listed",
                    "Give the URL of the weights' file, or of the index of its shards");
    }

    /// Not by HEAD, for which a signed URL does not hold.
    std::optional<RemoteEntry> find(const std::string& path) const override
    {
        http::Request request = requestFor(path);
        request.headers.emplace_back("Range: bytes=0-0");
        const http::Reply reply = http::send(request, Retries::usual, [](const http::Reply& head, std::string_view) {
            return head.status == 206 && head.header("content-length") == "1";
        });
        if (reply.status == 401 || reply.status == 403) {
            return RemoteEntry{.refusal =
                                   Error(ErrorKind::Io, request.place,
                                         fmt::format("the server denies access (HTTP {})", reply.status),
                                         "If the URL is signed, give all of it, and check that it has not expired")};
        }
        if (reply.status == 404 || reply.status == 410) {
            return RemoteEntry{};
        }
        if (!reply.isSuccess() && reply.status != 416) {
            throw http::unexpected(request.place, reply);
        }
        const std::optional<int64_t> size = reply.status == 416 ? 0 : http::wholeSizeOf(reply);
        if (!size || reply.header("content-type").starts_with("text/html")) {
            return RemoteEntry{.refusal = Error(ErrorKind::NotACheckpoint, request.place,
                                                size ? "it is a web page" : "the server does not say how long it is",
                                                "Give the URL of the file itself, or download it")};
        }
        return RemoteEntry{.kind = EntryKind::File, .size = *size, .version = http::versionOf(reply)};
    }

    RangeReader open(const std::string& path, const RemoteEntry& entry) const override
    {
        const http::Request request = requestFor(path);
        return http::rangesOf(
            {.request = [request] { return http::Request(request); },
             .size = entry.size,
             .version = entry.version,
             .explain = [place = request.place](const http::Reply& reply) { return http::unexpected(place, reply); }});
    }

private:
    http::Request requestFor(const std::string& path) const
    {
        return {.place = m_place.at(path).text(), .url = urlWithSecrets(m_place.at(path))};
    }

    RemotePlace m_place;
};

} // namespace

Location locateOnWeb(const RemotePlace& place)
{
    return locateIn(std::make_shared<WebStore>(place), place);
}

} // namespace ckptscope
