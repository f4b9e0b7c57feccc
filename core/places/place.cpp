#include "core/places/place.h"

#include "core/io/error.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <charconv>
#include <map>
#include <mutex>

namespace ckptscope {
namespace {

using Kind = RemotePlace::Kind;

/// These reach ssh, and through its config a shell. Neither may pass for an option.
constexpr const char* userAndHost = R"((?:\w[\w.@+\-]*@)?(?:\w[\w.\-]*|\[[\da-fA-F:.]+\]))";

/// Stands in a place's text for its query, as in https://query-1a2b3c4d@host/file, since a query may choose the file.
constexpr std::string_view queryMark = "query-";

/// Kept apart from the places, so that nothing which shows or saves one can give them away.
class UrlSecrets {
public:
    struct Secrets {
        std::string user;
        std::string query;
    };

    /// Returns the place with the mark of its query.
    RemotePlace remember(RemotePlace place, const Secrets& secrets)
    {
        const std::scoped_lock lock(m_mutex);
        const bool isMarked = RE2::FullMatch(secrets.user, fmt::format("{}[0-9a-f]{{8}}@", queryMark));
        if (!secrets.user.empty() && !isMarked) {
            m_users[place.store] = secrets.user;
        }
        if (isMarked || !secrets.query.empty()) {
            const auto digest = static_cast<uint32_t>(std::hash<std::string>()(place.text() + secrets.query));
            place.store.insert(place.store.find("://") + 3,
                               secrets.query.empty() ? secrets.user : fmt::format("{}{:08x}@", queryMark, digest));
        }
        if (!secrets.query.empty()) {
            m_queries[place.store] = {place.path, secrets.query};
        }
        return place;
    }

    Secrets of(const RemotePlace& place)
    {
        const std::scoped_lock lock(m_mutex);
        const std::string origin = originOf(place);
        if (origin != place.store && !m_queries.contains(place.store)) {
            throw Error(ErrorKind::BadArgument, place.text(), "its URL had a query, which is never saved or copied",
                        "Give the whole URL again");
        }
        const auto& [path, query] = m_queries[place.store];
        return {m_users[origin], path == place.path ? query : ""};
    }

    static std::string originOf(const RemotePlace& place)
    {
        std::string origin = place.store;
        RE2::Replace(&origin, "//.*@", "//");
        return origin;
    }

private:
    std::mutex m_mutex;
    std::map<std::string, std::string> m_users;
    /// By the store with its mark: the one path that has the query, and the query.
    std::map<std::string, std::pair<std::string, std::string>> m_queries;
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
    return urlSecrets().remember({Kind::Web, scheme + "://" + host, joinedPath({}, path)}, secrets);
}

/// ".." stays, since only the host knows whether a link comes before it.
std::string sshPath(std::string_view path)
{
    std::vector<std::string_view> parts = split(path, '/');
    std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
    return fmt::format("{}", fmt::join(parts, "/"));
}

/// As lexically_normal, except that ".." after a link leads to where the system would go.
std::filesystem::path withoutDots(const std::filesystem::path& path)
{
    std::filesystem::path plain;
    for (const std::filesystem::path& part : path) {
        if (std::error_code ignored; part == ".." && is_symlink(plain, ignored) && exists(plain, ignored)) {
            plain = canonical(plain);
        }
        plain = part == ".." ? plain.parent_path() : part == "." ? plain : plain / part;
    }
    return path.filename() == "." || path.filename() == ".." ? plain / "" : plain;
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
    return place.at(place.kind == Kind::S3 ? joinedPath({}, place.path)
                    : contains(rest, "/")  ? sshPath(place.path)
                                           : "~");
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
    return place.at(sshPath((isFromTop ? "" : "~/") + place.path));
}

std::filesystem::path wholePath(const std::filesystem::path& text, const std::filesystem::path& folder)
{
    const std::optional<RemotePlace> place = remotePlaceOf(text, folder);
    return place ? std::filesystem::path(place->text()) : withoutDots(absolute(folder / text));
}

std::string urlWithSecrets(const RemotePlace& web)
{
    const auto [user, query] = urlSecrets().of(web);
    std::string url = RemotePlace{Kind::Web, UrlSecrets::originOf(web), web.path}.text();
    RE2::GlobalReplace(&url, " ", "%20");
    return url.insert(url.find("://") + 3, user) + query;
}

bool needsSecrets(const std::filesystem::path& text)
{
    const std::optional<RemotePlace> place = hasScheme(text) ? remotePlaceOf(text) : std::nullopt;
    return place && place->kind == Kind::Web && (contains(place->store, "@") || !urlSecrets().of(*place).user.empty());
}

std::string joinedPath(std::string_view folder, std::string_view name)
{
    std::string path(folder);
    for (const std::string_view part : split(name, '/')) {
        const size_t last = path.rfind('/') + 1;
        if (part == "..") {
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
