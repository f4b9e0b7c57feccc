// Models on the Hugging Face Hub, with the settings and the cache of huggingface_hub.

#include "core/io/limits.h"
#include "core/io/platform/local_file.h"
#include "core/io/platform/local_folder.h"
#include "core/io/platform/system.h"
#include "core/places/http/client.h"
#include "core/text/json.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cerrno>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

std::string settingOr(const char* name, const std::string& usual)
{
    const std::string value = environmentVariable(name);
    return value.empty() ? usual : value.starts_with("~/") ? environmentVariable("HOME") + value.substr(1) : value;
}

std::string hubHome()
{
    return settingOr("HF_HOME", settingOr("XDG_CACHE_HOME", environmentVariable("HOME") + "/.cache") + "/huggingface");
}

bool isSwitchedOn(const char* name)
{
    const std::string value = lowerCase(environmentVariable(name));
    return value == "1" || value == "on" || value == "yes" || value == "true";
}

/// Empty if there is no such file.
std::string shortTextOf(const fs::path& file)
{
    constexpr int64_t longest = 4096;
    std::error_code ignored;
    return fs::is_regular_file(file, ignored) ? std::string(trimmed(openLocalFile(file)->head(longest))) : "";
}

bool isCommit(const std::string& text)
{
    return RE2::FullMatch(text, "[0-9a-f]{40}");
}

class HubStore : public Store {
public:
    explicit HubStore(const RemotePlace& place)
        : m_place(place),
          m_revision(place.revision.empty() ? "main" : place.revision),
          m_endpoint(settingOr("HF_ENDPOINT", "https://huggingface.co")),
          m_token(trimmed(settingOr("HF_TOKEN", environmentVariable("HUGGING_FACE_HUB_TOKEN"))))
    {
        m_endpoint.erase(m_endpoint.find_last_not_of('/') + 1);
        m_token = m_token.empty() ? shortTextOf(settingOr("HF_TOKEN_PATH", hubHome() + "/token")) : m_token;
        std::string folder = "models--" + place.store;
        RE2::Replace(&folder, "/", "--");
        m_cache = fs::path(settingOr("HF_HUB_CACHE", settingOr("HUGGINGFACE_HUB_CACHE", hubHome() + "/hub"))) / folder;
    }

    /// The cache's folder of the revision as it was last seen; empty if there is none.
    fs::path cachedSnapshot() const
    {
        const std::string commit = isCommit(m_revision)      ? m_revision
                                   : staysInside(m_revision) ? shortTextOf(m_cache / "refs" / m_revision)
                                                             : "";
        std::error_code ignored;
        return isCommit(commit) && fs::is_directory(snapshotOf(commit), ignored) ? snapshotOf(commit) : fs::path();
    }

    /// All files then come from this commit, whatever is pushed in the meantime.
    void pinCommit(int retries)
    {
        const http::Reply reply = http::send(
            requestFor({}, fmt::format("/api/models/{}/revision/{}", m_place.store, percentEncoded(m_revision, false))),
            retries);
        if (!reply.isSuccess()) {
            throw refusalOf({}, reply);
        }
        const Json commit = member(Json::parse(reply.body, nullptr, false), "sha");
        if (!commit.is_string() || !isCommit(commit)) {
            throw notTheHub();
        }
        m_commit = commit;
    }

    std::vector<RemoteEntry> list(const std::string& path) const override
    {
        static const RE2 nextPage(R"(<([^>]*)>;\s*rel="?next)");
        const http::Request first = requestFor(path, fmt::format("/api/models/{}/tree/{}{}{}", m_place.store, m_commit,
                                                                 path.empty() ? "" : "/", percentEncoded(path, true)));
        std::vector<RemoteEntry> entries;
        std::string url = first.url;
        for (int64_t page = 0; page < limits::listingPages; ++page) {
            const http::Reply reply = http::send(http::redirected(first, url));
            // A mirror may forbid what it does not have.
            if (page == 0 && !path.empty() && reply.status / 100 == 4) {
                throw reply.status == 404 ? systemError(first.place, "list it", ENOENT) : refusalOf(path, reply);
            }
            if (!reply.isSuccess()) {
                throw failureOf(refusalOf(path, reply));
            }
            addEntries(Json::parse(reply.body, nullptr, false), path, entries);
            if (!RE2::PartialMatch(reply.header("link"), nextPage, &url)) {
                return entries;
            }
            url.insert(0, url.starts_with('/') ? m_endpoint : "");
        }
        throw RemoteFailure(first.place, "its listing has no end", "Open a folder or a file below it");
    }

    std::optional<RemoteEntry> find(const std::string& /*path*/) const override { return std::nullopt; }

    RangeReader open(const std::string& path, const RemoteEntry& entry) const override
    {
        const http::Request request =
            requestFor(path, fmt::format("/{}/resolve/{}/{}", m_place.store, m_commit, percentEncoded(path, true)));
        return http::rangesOf(
            {.request = [request] { return http::Request(request); },
             .size = entry.size,
             .explain = [store = *this,
                         path](const http::Reply& reply) { return failureOf(store.refusalOf(path, reply)); }});
    }

    SourcePtr localCopy(const std::string& path, const RemoteEntry& entry) const override
    {
        const fs::path file = snapshotOf(m_commit) / path;
        std::error_code absent;
        return std::cmp_equal(fs::file_size(file, absent), entry.size) ? openLocalFile(file) : nullptr;
    }

private:
    fs::path snapshotOf(const std::string& commit) const { return m_cache / "snapshots" / commit; }

    http::Request requestFor(const std::string& path, const std::string& address) const
    {
        return {.place = m_place.at(path).text(),
                .url = m_endpoint + address,
                .secretHeader = m_token.empty() ? "" : "Authorization: Bearer " + m_token};
    }

    void addEntries(const Json& page, const std::string& folder, std::vector<RemoteEntry>& entries) const
    {
        if (!page.is_array()) {
            throw notTheHub();
        }
        for (const Json& item : page) {
            const bool isFolder = member(item, "type") == "directory";
            const Json& size = member(item, "size");
            if (!member(item, "path").is_string() || (!isFolder && (!size.is_number_unsigned() || size > INT64_MAX))) {
                throw notTheHub();
            }
            if (const std::string path = item["path"]; folder.empty() || path.starts_with(folder + "/")) {
                entries.push_back({path.substr(folder.empty() ? 0 : folder.size() + 1),
                                   isFolder ? EntryKind::Folder : EntryKind::File, isFolder ? 0 : size.get<int64_t>(),
                                   m_commit});
            }
        }
    }

    Error refusalOf(const std::string& path, const http::Reply& reply) const
    {
        const std::string code = reply.header("x-error-code");
        const std::string logIn = m_token.empty() ? "log in with `hf auth login` or set HF_TOKEN"
                                                  : "check that your token is valid and may read it";
        if (code == "GatedRepo") {
            return {ErrorKind::Refused, m_place.at({}).text(), "the model is gated",
                    fmt::format("Ask for access at {}/{}, and {}", m_endpoint, m_place.store, logIn)};
        }
        if (code == "RevisionNotFound") {
            return {ErrorKind::NotFound, m_place.at({}).text(), fmt::format("it has no revision '{}'", m_revision),
                    "Give a branch, a tag or a commit after the @"};
        }
        // The Hub does not say whether a private model exists.
        return {ErrorKind::NotFound, m_place.at(path).text(),
                fmt::format("it is absent from the Hub, or closed to you (HTTP {})", reply.status),
                "Check the name. If the model is private or gated, " + logIn};
    }

    static RemoteFailure failureOf(const Error& refusal) { return {refusal.file(), refusal.cause(), refusal.wayOut()}; }

    RemoteFailure notTheHub() const
    {
        return {m_place.text(), "the server's reply is not what the Hub sends", "Check HF_ENDPOINT, and any proxy"};
    }

    RemotePlace m_place;
    std::string m_revision;
    std::string m_endpoint;
    std::string m_token;
    fs::path m_cache;
    std::string m_commit;
};

} // namespace

Location locateOnHub(const RemotePlace& place)
{
    const auto store = std::make_shared<HubStore>(place);
    const fs::path snapshot = store->cachedSnapshot();
    std::error_code ignored;
    const bool isCached = !snapshot.empty() && fs::exists(snapshot / place.path, ignored);
    if (isSwitchedOn("HF_HUB_OFFLINE") || isSwitchedOn("TRANSFORMERS_OFFLINE")) {
        if (!isCached) {
            throw Error(ErrorKind::NotFound, place.text(),
                        "it is not in the local cache, and the Hub is set to be offline",
                        "Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE");
        }
        return locateLocally(snapshot / place.path);
    }
    try {
        store->pinCommit(isCached ? 0 : Retries::usual);
    } catch (const RemoteFailure&) {
        if (!isCached) {
            throw;
        }
        return locateLocally(snapshot / place.path);
    }
    return locateIn(store, place);
}

} // namespace ckptscope
