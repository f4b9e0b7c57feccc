#include "core/places/s3/bucket.h"

#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <charconv>

namespace ckptscope::s3 {

Bucket::Bucket(RemotePlace place, Use use)
    : m_place(std::move(place)), m_use(use), m_region(m_profile.region()), m_keys(m_profile.keys())
{
}

std::string Bucket::baseUrl(const std::string& region) const
{
    const std::string own = m_profile.endpoint();
    std::string endpoint =
        own.empty() ? fmt::format("https://s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "")
                    : own;
    // OSS and COS refuse a bucket in the path. A name with a dot fails the certificate of any host.
    const bool wantsHost = (own.empty() && RE2::FullMatch(m_place.store, R"([a-z\d\-]+)")) ||
                           own.ends_with(".aliyuncs.com") || own.ends_with(".myqcloud.com");
    if (const std::string style = m_profile.addressingStyle(); style == "virtual" || (style != "path" && wantsHost)) {
        return endpoint.insert(endpoint.find("://") + 3, m_place.store + ".");
    }
    return endpoint + "/" + m_place.store;
}

Keys Bucket::currentKeys()
{
    // The AWS command renews keys that have less than ten minutes left.
    constexpr std::chrono::minutes renewal(5);
    const std::scoped_lock lock(m_mutex);
    if (const auto now = std::chrono::steady_clock::now(); m_keys.expire && now - m_keysTime > renewal) {
        const Keys renewed = m_profile.keys();
        m_keys = renewed.id.empty() ? Profile::keysOfAwsCommand() : renewed;
        m_keysTime = now;
    }
    return m_keys;
}

http::Request Bucket::requestFor(const Call& call)
{
    return requestFor(call, currentKeys());
}

http::Request Bucket::requestFor(const Call& call, const Keys& keys)
{
    const std::scoped_lock lock(m_mutex);
    http::Request request{.place = call.key.empty() ? m_place.text() : placeOf(call.key),
                          .url = baseUrl(m_region) + "/" + percentEncoded(call.key, true),
                          .method = call.method,
                          .headers = call.headers,
                          .body = call.body,
                          .awsRegion = m_region,
                          .followsRedirects = call.method == "GET" && !call.key.empty()};
    for (char separator = '?'; const auto& [name, value] : call.query) {
        request.url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, percentEncoded(value, false));
    }
    if (!keys.id.empty()) {
        request.headers.emplace_back("x-amz-content-sha256: UNSIGNED-PAYLOAD");
        request.secretHeader = keys.sessionToken.empty() ? "" : "x-amz-security-token: " + keys.sessionToken;
        request.awsKeys = keys.id + ":" + keys.secret;
    }
    return request;
}

http::Reply Bucket::sendAs(const Call& call, const Keys& keys, int retries)
{
    const http::Request request = requestFor(call, keys);
    http::Reply reply = http::send(request, retries);
    std::string region = reply.header("x-amz-bucket-region");
    region = region.empty() && reply.status == 400 ? textIn(reply.body, "Region") : region;
    if (reply.isSuccess() || region == request.awsRegion || !RE2::FullMatch(region, R"([a-z\d\-]{1,40})")) {
        return reply;
    }
    std::unique_lock lock(m_mutex);
    m_region = region;
    lock.unlock();
    return http::send(requestFor(call, keys), retries);
}

http::Reply Bucket::send(const Call& call, int retries)
{
    const Keys keys = currentKeys();
    http::Reply reply = sendAs(call, keys, retries);
    std::unique_lock lock(m_mutex);
    const bool mayTryOther = reply.status == 403 && !m_hasSucceeded && (keys.id.empty() || m_use == Use::Reading);
    m_hasSucceeded = m_hasSucceeded || reply.isSuccess();
    lock.unlock();
    // A public bucket may deny keys that it does not know, and an instance may have a role.
    const Keys other = mayTryOther && keys.id.empty() ? Profile::keysOfAwsCommand() : Keys();
    if (!mayTryOther || other.id == keys.id) {
        return reply;
    }
    http::Reply second = sendAs(call, other, retries);
    if (!second.isSuccess() && other.id.empty()) {
        return reply;
    }
    lock.lock();
    m_keys = m_hasSucceeded ? m_keys : other;
    return second;
}

Error Bucket::refusalOf(const std::string& key, const http::Reply& reply)
{
    // The rest of the reply may repeat the request, with its keys.
    std::string code = textIn(reply.body, "Code");
    code = RE2::FullMatch(code, R"([\w.]{1,60})") ? code : fmt::format("HTTP {}", reply.status);
    if (code == "NoSuchBucket") {
        return {ErrorKind::NotFound, placeOf({}), "there is no such bucket", "Check its name, and AWS_ENDPOINT_URL"};
    }
    if (reply.status == 403 || contains(code, "Token")) {
        return {ErrorKind::Io, placeOf(key), fmt::format("access is denied ({})", code),
                currentKeys().id.empty()
                    ? "No keys were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                    : "Check the path, and that the keys of your AWS variables or profile are current and have the "
                      "right to it"};
    }
    return {ErrorKind::Io, placeOf(key), fmt::format("the store refused the request ({})", code),
            "Check the place, AWS_REGION and AWS_ENDPOINT_URL"};
}

RemoteFailure Bucket::failureOf(const std::string& key, const http::Reply& reply)
{
    const Error refusal = refusalOf(key, reply);
    return {refusal.file(), refusal.cause(), refusal.wayOut()};
}

std::vector<std::string_view> elementsIn(std::string_view xml, std::string_view name)
{
    const std::string opening = fmt::format("<{}>", name);
    const std::string closing = fmt::format("</{}>", name);
    std::vector<std::string_view> elements;
    for (size_t start = xml.find(opening); start != std::string_view::npos; start = xml.find(opening)) {
        xml.remove_prefix(start + opening.size());
        xml.remove_prefix(elements.emplace_back(xml.substr(0, xml.find(closing))).size());
    }
    return elements;
}

std::string textIn(std::string_view xml, std::string_view name)
{
    static const std::map<std::string_view, char> named{
        {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
    const std::vector<std::string_view> elements = elementsIn(xml, name);
    std::string text;
    for (std::string_view rest = elements.empty() ? "" : elements[0]; !rest.empty();) {
        const std::string_view entity = rest[0] == '&' ? rest.substr(1, rest.find(';') - 1) : "";
        const bool isHex = entity.starts_with("#x");
        uint8_t code = named.contains(entity) ? named.at(entity) : 0;
        if (entity.starts_with('#')) { // stores write only ASCII in this way
            std::from_chars(entity.data() + (isHex ? 2 : 1), entity.data() + entity.size(), code, isHex ? 16 : 10);
        }
        text += code == 0 ? rest[0] : static_cast<char>(code);
        rest.remove_prefix(code == 0 ? 1 : std::min(entity.size() + 2, rest.size()));
    }
    return text;
}

} // namespace ckptscope::s3
