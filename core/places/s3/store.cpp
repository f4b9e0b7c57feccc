#include "core/io/limits.h"
#include "core/io/parallel.h"
#include "core/places/s3/bucket.h"
#include "core/text/strings.h"

#include <array>
#include <cerrno>

namespace ckptscope {
namespace s3 {
namespace {

class BucketStore : public Store {
public:
    explicit BucketStore(const RemotePlace& place) : m_bucket(std::make_shared<Bucket>(place, Bucket::Use::Reading)) {}

    std::vector<RemoteEntry> list(const std::string& path) const override
    {
        Call call = listingOf(path);
        std::vector<RemoteEntry> entries;
        for (int64_t page = 0; page < limits::listingPages; ++page) {
            const http::Reply reply = m_bucket->send(call);
            if (page == 0 && (reply.status == 403 || reply.status == 404)) {
                throw m_bucket->refusalOf(path, reply);
            }
            addEntries(path, reply, entries);
            if (textIn(reply.body, "IsTruncated") != "true") {
                if (entries.empty() && !path.empty()) {
                    throw systemError(m_bucket->placeOf(path), "list it", ENOENT);
                }
                return entries;
            }
            const std::string token = textIn(reply.body, "NextContinuationToken");
            if (token.empty() || token == std::exchange(call.query["continuation-token"], token)) {
                break;
            }
        }
        throw RemoteFailure(m_bucket->placeOf(path), "its listing has no end", "Open a folder or a file below it");
    }

    std::optional<RemoteEntry> find(const std::string& path) const override
    {
        // A folder is only the common beginning of other keys.
        std::array calls{Call{.method = "HEAD", .key = path}, listingOf(path)};
        calls[1].query["max-keys"] = "1";
        std::array<http::Reply, 2> replies;
        parallelFor(2, 2, [&](size_t index, unsigned /*thread*/) { replies[index] = m_bucket->send(calls[index]); });
        auto& [head, below] = replies;
        if (head.status == 400 || head.status == 301) { // the other has found the region by now
            head = m_bucket->send(calls[0]);
        }
        const bool hasBelow =
            below.isSuccess() && (contains(below.body, "<Contents>") || contains(below.body, "<CommonPrefixes>"));
        if (const auto size = head.isSuccess() ? http::wholeSizeOf(head) : std::nullopt;
            size && (size > 0 || !hasBelow)) {
            return RemoteEntry{.kind = EntryKind::File, .size = *size, .version = http::versionOf(head)};
        }
        if (hasBelow) {
            return RemoteEntry{.kind = EntryKind::Folder};
        }
        if (head.status != 403 && head.status != 404) {
            throw m_bucket->failureOf(path, below.isSuccess() ? head : below);
        }
        // Whoever may not list is denied an absent key too.
        if (head.status == 403 || below.status == 404) {
            return RemoteEntry{.refusal = m_bucket->refusalOf(path, below.isSuccess() ? head : below)};
        }
        return RemoteEntry{};
    }

    RangeReader open(const std::string& path, const RemoteEntry& entry) const override
    {
        Call call{.key = path};
        if (!entry.version.empty() && !contains(entry.version, " ")) {
            call.headers.push_back("If-Match: \"" + entry.version + "\"");
        }
        return http::rangesOf({.request = [bucket = m_bucket, call] { return bucket->requestFor(call); },
                               .size = entry.size,
                               .version = entry.version,
                               .explain = [bucket = m_bucket,
                                           path](const http::Reply& reply) { return bucket->failureOf(path, reply); }});
    }

private:
    static Call listingOf(const std::string& path)
    {
        return {.query = {{"list-type", "2"}, {"delimiter", "/"}, {"prefix", path.empty() ? "" : path + "/"}}};
    }

    void addEntries(const std::string& path, const http::Reply& reply, std::vector<RemoteEntry>& entries) const
    {
        if (!reply.isSuccess() || !contains(reply.body, "</ListBucketResult>")) {
            throw m_bucket->failureOf(path, reply);
        }
        const auto nameOf = [&path](const std::string& key) {
            return key.substr(std::min(path.empty() ? 0 : path.size() + 1, key.size()));
        };
        for (const std::string_view object : elementsIn(reply.body, "Contents")) {
            std::string tag = textIn(object, "ETag");
            std::erase(tag, '"');
            entries.push_back({nameOf(textIn(object, "Key")), EntryKind::File,
                               parseNatural(textIn(object, "Size")).value_or(0), tag});
        }
        for (const std::string_view folder : elementsIn(reply.body, "CommonPrefixes")) {
            const std::string name = nameOf(textIn(folder, "Prefix"));
            entries.push_back({name.substr(0, name.find('/')), EntryKind::Folder});
        }
    }

    std::shared_ptr<Bucket> m_bucket;
};

} // namespace

StorePtr bucketStore(const RemotePlace& place)
{
    return std::make_shared<BucketStore>(place);
}

} // namespace s3

Location locateInBucket(const RemotePlace& place)
{
    return locateIn(s3::bucketStore(place), place);
}

} // namespace ckptscope
