#pragma once

#include "core/places/http/client.h"
#include "core/places/s3/profile.h"

#include <mutex>

namespace ckptscope::s3 {

/// What is asked of an object, or with an empty key of the bucket.
struct Call {
    std::string method = "GET";
    std::string key{};
    /// A map, because curl 7.88 signs the query in the order given, and S3 wants it sorted.
    std::map<std::string, std::string> query{};
    std::vector<std::string> headers{};
    std::span<const std::byte> body{};
};

/// Signs and sends requests to one bucket.
class Bucket {
public:
    enum class Use : uint8_t { Reading, Writing };

    Bucket(RemotePlace place, Use use);

    std::string placeOf(const std::string& key) const { return m_place.at(key).text(); }
    http::Request requestFor(const Call& call);
    /// It follows the bucket to its region. If a first request is denied, it tries the other identity that there is.
    http::Reply send(const Call& call, int retries = Retries::usual);
    /// Why a reply is no success, and the way out.
    Error refusalOf(const std::string& key, const http::Reply& reply);
    RemoteFailure failureOf(const std::string& key, const http::Reply& reply);

private:
    http::Request requestFor(const Call& call, const Keys& keys);
    Keys currentKeys();
    http::Reply sendAs(const Call& call, const Keys& keys, int retries);
    std::string baseUrl(const std::string& region) const;

    RemotePlace m_place;
    Use m_use;
    Profile m_profile;
    std::mutex m_mutex;
    std::string m_region;
    Keys m_keys;
    std::chrono::steady_clock::time_point m_keysTime = std::chrono::steady_clock::now();
    bool m_hasSucceeded = false;
};

/// The contents of each element of this name in a reply. S3's XML has no attributes on these, and none nests in itself.
std::vector<std::string_view> elementsIn(std::string_view xml, std::string_view name);
/// The text of the first; empty if there is none.
std::string textIn(std::string_view xml, std::string_view name);

/// The bucket's keys as files and folders.
StorePtr bucketStore(const RemotePlace& place);

} // namespace ckptscope::s3
