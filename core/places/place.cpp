#include "core/places/place.h"

#include "core/io/error.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <charconv>
#include <map>
#include <mutex>

namespace ckptscope {
namespace {

using Kind = RemotePlace::Kind;

/// These reach ssh, and through its config a shell. Neither may pass for an option.
constexpr const char* userAndHost = R"((?:\w[\w.@+\-]*@)?(?:\w[\w.\-]*|\[[\da-fA-F:.]+\]))";

/// Kept apart from the places, so that nothing which shows or saves one can give them away.
class UrlSecrets {
public:
    struct Secrets {
        std::string user;
        std::string query;
    };

    void remember(const RemotePlace& place, const Secrets& secrets)
    {
        const std::scoped_lock lock(m_mutex);
        if (!secrets.user.empty()) {
            m_users[place.store] = secrets.user;
        }
        if (!secrets.query.empty()) {
            m_queries[place.text()] = secrets.query;
        }
    }

    Secrets of(const RemotePlace& place)
    {
        const std::scoped_lock lock(m_mutex);
        return {m_users[place.store], m_queries[place.text()]};
    }

private:
    std::mutex m_mutex;
    std::map<std::string, std::string> m_users;
    std::map<std::string, std::string> m_queries;
};

UrlSecrets& urlSecrets()
{
    static UrlSecrets secrets;
    return secrets;
}

std::string percentDecoded(std::string_view text)
{
    std::string plain;
    for (size_t at = 0; at < text.size(); ++at) {
        const char* digits = text.data() + at + 1;
        uint8_t byte = 0;
        const bool isEscape =
            text[at] == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
        plain += isEscape ? static_cast<char>(byte) : text[at];
        at += isEscape ? 2 : 0;
    }
    return plain;
}

/// What stands before an @ or after a ? may be a secret, so the text is not repeated.
Error malformedPlace(const std::string& scheme, const std::string& form)
{
    return {ErrorKind::BadArgument, {}, fmt::format("the {}:// place is malformed", scheme), "Write it as " + form};
}

RemotePlace hubPlace(const std::string& rest)
{
    static const RE2 pattern(R"((?s)(\w[\w.\-]*(?:/\w[\w.\-]*)?)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(.*))?)",
                             RE2::Latin1);
    RemotePlace place{Kind::Hub};
    if (!RE2::FullMatch(rest, pattern, &place.store, &place.revision, &place.path)) {
        throw malformedPlace("hf", "hf://ORG/NAME[@REVISION][/PATH]");
    }
    place.revision = percentDecoded(place.revision);
    return place.at(joinedPath({}, place.path));
}

RemotePlace webPlace(const std::string& scheme, const std::string& rest)
{
    static const RE2 url(R"(([^/?#]*@)?([\w.\-]+(?::\d+)?|\[[\da-fA-F:.]+\](?::\d+)?)(/[^?#]*)?(\?[^#]*)?(?:#.*)?)",
                         RE2::Latin1);
    static const RE2 hubPage(R"(/([\w.\-]+/[\w.\-]+)(?:/(?:tree|blob|resolve)/([^/]+)(/.*)?|/?))", RE2::Latin1);
    UrlSecrets::Secrets secrets;
    std::string host;
    std::string path;
    if (!RE2::FullMatch(rest, url, &secrets.user, &host, &path, &secrets.query)) {
        throw malformedPlace(scheme, "https://HOST/PATH");
    }
    host = lowerCase(host);
    if (std::string name, revision, inside; (host == "huggingface.co" || host == "hf.co") &&
                                            !path.starts_with("/datasets/") && !path.starts_with("/spaces/") &&
                                            RE2::FullMatch(path, hubPage, &name, &revision, &inside)) {
        return hubPlace(name + (revision.empty() || revision == "main" ? "" : "@" + revision) + percentDecoded(inside));
    }
    // The path stays as it was written, since a signature covers it.
    const RemotePlace place{Kind::Web, scheme + "://" + host, joinedPath({}, path)};
    urlSecrets().remember(place, secrets);
    return place;
}

RemotePlace placeWithScheme(const std::string& scheme, const std::string& rest)
{
    static const RE2 ssh(fmt::format(R"((?s)({}(?::\d{{1,5}})?)(?:/(.*))?)", userAndHost), RE2::Latin1);
    static const RE2 s3(R"((?s)(\w[\w.\-]*)(?:/(.*))?)", RE2::Latin1);
    RemotePlace place{scheme == "s3" ? Kind::S3 : Kind::Ssh};
    if (scheme == "hf") {
        return hubPlace(rest);
    }
    if (scheme == "https" || scheme == "http") {
        return webPlace(scheme, rest);
    }
    if (scheme != "ssh" && scheme != "s3") {
        throw Error(
            ErrorKind::BadArgument, {}, fmt::format("{}:// is no kind of place that can be opened", scheme),
            "Use ssh://, s3://, hf:// or https://. For a store that is compatible with S3, set AWS_ENDPOINT_URL");
    }
    if (!RE2::FullMatch(rest, scheme == "s3" ? s3 : ssh, &place.store, &place.path)) {
        throw malformedPlace(scheme,
                             scheme == "s3" ? "s3://BUCKET/KEY" : "ssh://[USER@]HOST[:PORT]/PATH, with no password");
    }
    return place.at(place.kind == Kind::Ssh && !contains(rest, "/") ? "~" : joinedPath({}, place.path));
}

} // namespace

std::string RemotePlace::text() const
{
    const std::string inside = path.empty() ? "" : "/" + path;
    switch (kind) {
    case Kind::Ssh: return fmt::format("ssh://{}/{}", store, path);
    case Kind::S3: return "s3://" + store + inside;
    case Kind::Hub: return "hf://" + store + (revision.empty() ? "" : "@" + percentEncoded(revision, false)) + inside;
    case Kind::Web: break;
    }
    return store + inside;
}

bool hasScheme(const std::filesystem::path& text)
{
    const size_t end = text.native().find("://");
    return end != std::string::npos && end > 0 &&
           std::all_of(text.c_str(), text.c_str() + end,
                       [](unsigned char letter) { return std::isalnum(letter) != 0; });
}

std::optional<RemotePlace> remotePlaceOf(const std::filesystem::path& text, const std::filesystem::path& folder)
{
    const std::string& whole = text.native();
    const size_t colon = whole.find(':');
    if (std::error_code ignored;
        colon == std::string::npos || colon > whole.find('/') || exists(symlink_status(folder / text, ignored))) {
        return std::nullopt;
    }
    if (hasScheme(text)) {
        return placeWithScheme(lowerCase(whole.substr(0, colon)), whole.substr(colon + 3));
    }
    static const RE2 scp(fmt::format("(?s)({}):(.*)", userAndHost), RE2::Latin1);
    RemotePlace place{Kind::Ssh};
    if (!RE2::FullMatch(whole, scp, &place.store, &place.path)) {
        return std::nullopt;
    }
    const bool isFromTop = place.path.starts_with('/') || place.path == "~" || place.path.starts_with("~/");
    return place.at(joinedPath(isFromTop ? "" : "~", place.path));
}

std::filesystem::path wholePath(const std::filesystem::path& text, const std::filesystem::path& folder)
{
    const std::optional<RemotePlace> place = remotePlaceOf(text, folder);
    return place ? std::filesystem::path(place->text()) : absolute(folder / text).lexically_normal();
}

std::string urlWithSecrets(const RemotePlace& web)
{
    const auto [user, query] = urlSecrets().of(web);
    std::string url = web.text();
    RE2::GlobalReplace(&url, " ", "%20");
    return url.insert(url.find("://") + 3, user) + query;
}

std::string joinedPath(std::string_view folder, std::string_view name)
{
    std::string path(folder);
    for (const std::string_view part : split(name, '/')) {
        const size_t last = path.rfind('/') + 1;
        // What lies above the home folder is known only once that is.
        if (part == ".." && path != "~" && path.substr(last) != "..") {
            path.resize(last == 0 ? 0 : last - 1);
        } else if (!part.empty() && part != ".") {
            path.append(path.empty() ? "" : "/").append(part);
        }
    }
    return path;
}

std::string percentEncoded(std::string_view text, bool isPath)
{
    std::string encoded;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool isPlain =
            (byte < 0x80 && std::isalnum(byte) != 0) || contains("-._~", {&letter, 1}) || (isPath && letter == '/');
        encoded += isPlain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
    }
    return encoded;
}

} // namespace ckptscope
