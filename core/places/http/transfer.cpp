#include "core/places/http/transfer.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/platform/system.h"
#include "core/io/stopping.h"
#include "core/places/failure.h"
#include "core/text/strings.h"

#define CURL_DISABLE_TYPECHECK
#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <curl/curl.h>

namespace ckptscope::http {
namespace {

template <typename Function>
Function* curlFunction(const char* name)
{
    const auto [address, failure] = loadSymbol("libcurl.so.4", name);
    if (!address) {
        throw RemoteFailure({}, "this place needs libcurl, which did not load: " + failure,
                            "Install libcurl 7.88 or later");
    }
    return reinterpret_cast<Function*>(address);
}

#define CURL_FUNCTION(name) curlFunction<decltype(name)>(#name)

/// The library's functions, and its idle handles, which keep their connections.
struct Curl {
    CURLcode started = CURL_FUNCTION(curl_global_init)(CURL_GLOBAL_DEFAULT);
    unsigned version = CURL_FUNCTION(curl_version_info)(CURLVERSION_FIRST)->version_num;
    decltype(&curl_easy_init) create = CURL_FUNCTION(curl_easy_init);
    decltype(&curl_easy_reset) reset = CURL_FUNCTION(curl_easy_reset);
    decltype(&curl_easy_setopt) set = CURL_FUNCTION(curl_easy_setopt);
    decltype(&curl_easy_perform) perform = CURL_FUNCTION(curl_easy_perform);
    decltype(&curl_easy_getinfo) get = CURL_FUNCTION(curl_easy_getinfo);
    decltype(&curl_easy_strerror) describe = CURL_FUNCTION(curl_easy_strerror);
    decltype(&curl_slist_append) append = CURL_FUNCTION(curl_slist_append);
    decltype(&curl_slist_free_all) freeList = CURL_FUNCTION(curl_slist_free_all);

    std::mutex mutex;
    std::condition_variable_any hasIdle;
    std::vector<CURL*> idle;
    /// Each takes up to four descriptors. This many ask for both ends of 64 ranks' files at once.
    size_t handlesLeft = std::clamp<size_t>(descriptorLimit() / 6, 4, 160);
};

Curl& curl()
{
    static auto* const library = new Curl; // never freed, since a transfer may outlast main
    return *library;
}

/// A libcurl that was built elsewhere does not know where this system keeps its certificates.
std::string certificateBundle(bool isForS3)
{
    for (const char* name : {isForS3 ? "AWS_CA_BUNDLE" : "", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}) {
        if (std::string path = environmentVariable(name); !path.empty()) {
            return path;
        }
    }
    for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
        if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
            return path;
        }
    }
    return {};
}

std::string_view originOf(std::string_view url)
{
    return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

class Exchange {
public:
    Exchange(const Request& request, const BodySink& sink) : m_request(request), m_sink(sink)
    {
        Curl& library = m_library;
        std::unique_lock lock(library.mutex);
        if (!library.hasIdle.wait(lock, currentStop(),
                                  [&library] { return library.handlesLeft + library.idle.size() > 0; })) {
            throw Cancelled();
        }
        if (!library.idle.empty()) {
            m_handle = library.idle.back();
            library.idle.pop_back();
        } else if (m_handle = library.create(); m_handle) {
            --library.handlesLeft;
        } else {
            throw std::bad_alloc();
        }
    }
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;

    ~Exchange()
    {
        m_library.reset(m_handle);
        m_library.freeList(m_headers);
        const std::scoped_lock lock(m_library.mutex);
        m_library.idle.push_back(m_handle);
        m_library.hasIdle.notify_one();
    }

    Reply run()
    {
        setConnection();
        setRequest();
        const CURLcode code = curl().perform(m_handle);
        if (m_thrown) {
            std::rethrow_exception(m_thrown);
        }
        throwIfStopped();
        if (code != CURLE_OK && !m_hasEnough) {
            m_reply.fault = passingFault(code);
        }
        m_reply.url = m_request.url;
        return std::move(m_reply);
    }

    /// Empty unless the reply was a redirect.
    std::string nextUrl() const
    {
        const char* url = nullptr;
        curl().get(m_handle, CURLINFO_REDIRECT_URL, &url);
        return url ? url : "";
    }

private:
    template <typename Value>
    void set(CURLoption option, Value value)
    {
        curl().set(m_handle, option, value);
    }

    void setConnection()
    {
        constexpr long bufferBytes = 1L << 18;
        const long patience = networkPatience().count();
        constexpr auto protocolsBefore785 = static_cast<CURLoption>(181); // whose name is deprecated
        set<long>(protocolsBefore785, CURLPROTO_HTTP | CURLPROTO_HTTPS);
        set(CURLOPT_PROTOCOLS_STR, "http,https");
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_MAXCONNECTS, 2L);
        set(CURLOPT_CONNECTTIMEOUT, patience);
        set(CURLOPT_LOW_SPEED_LIMIT, 100L);
        set(CURLOPT_LOW_SPEED_TIME, patience);
        set(CURLOPT_BUFFERSIZE, bufferBytes);
        set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
        set(CURLOPT_USERAGENT, "ckptscope/" CKPTSCOPE_VERSION);
        if (const std::string bundle =
                m_request.url.starts_with("https:") ? certificateBundle(!m_request.awsRegion.empty()) : "";
            !bundle.empty()) {
            set(CURLOPT_CAINFO, bundle.c_str());
        }
        set(CURLOPT_HEADERDATA, this);
        set(CURLOPT_HEADERFUNCTION, &callback<&Exchange::takeHeader>);
        set(CURLOPT_WRITEDATA, this);
        set(CURLOPT_WRITEFUNCTION, &callback<&Exchange::takeBody>);
        set(CURLOPT_NOPROGRESS, 0L);
        set(
            CURLOPT_XFERINFOFUNCTION, +[](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
                return currentStop().stop_requested() ? 1 : 0;
            });
    }

    void setRequest()
    {
        set(CURLOPT_URL, m_request.url.c_str());
        if (m_request.method == "HEAD") {
            set(CURLOPT_NOBODY, 1L);
        } else if (m_request.method != "GET") {
            set(CURLOPT_CUSTOMREQUEST, m_request.method.c_str());
        }
        if (m_request.method == "PUT" || m_request.method == "POST") {
            set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(m_request.body.size()));
            set(CURLOPT_POSTFIELDS, m_request.body.empty() ? "" : reinterpret_cast<const char*>(m_request.body.data()));
        }
        if (!m_request.awsKeys.empty()) {
            // The oldest would pass over the option to sign, and send the secret as a password.
            if (curl().version < CURL_VERSION_BITS(7, 88, 0)) {
                throw RemoteFailure(
                    {}, "this system's libcurl is too old to sign requests to S3",
                    "Install libcurl 7.88 or later, as from conda-forge, and name its folder in LD_LIBRARY_PATH");
            }
            const size_t colon = m_request.awsKeys.find(':');
            set(CURLOPT_USERNAME, m_request.awsKeys.substr(0, colon).c_str());
            set(CURLOPT_PASSWORD, m_request.awsKeys.substr(colon + 1).c_str());
            set(CURLOPT_AWS_SIGV4, ("aws:amz:" + m_request.awsRegion + ":s3").c_str());
        }
        for (const std::string& header : m_request.headers) {
            addHeader(header);
        }
        if (!m_request.secretHeader.empty()) {
            addHeader(m_request.secretHeader);
        }
        set(CURLOPT_HTTPHEADER, m_headers);
    }

    void addHeader(const std::string& header)
    {
        if (header.find_first_of("\r\n") != std::string::npos) {
            throw RemoteFailure(m_request.place,
                                "the value for " + header.substr(0, header.find(':')) + " has a line break in it",
                                "Check the token");
        }
        m_headers = curl().append(m_headers, header.c_str());
    }

    /// No exception may pass through the library.
    template <bool (Exchange::*Take)(std::string_view)>
    static size_t callback(const char* bytes, size_t size, size_t count, void* exchange)
    {
        auto& self = *static_cast<Exchange*>(exchange);
        try {
            self.m_hasEnough = !(self.*Take)({bytes, size * count});
            return self.m_hasEnough ? CURL_WRITEFUNC_ERROR : size * count;
        } catch (...) {
            self.m_thrown = std::current_exception();
            return CURL_WRITEFUNC_ERROR;
        }
    }

    bool takeHeader(std::string_view line)
    {
        if (line.starts_with("HTTP/")) {
            m_reply = {.status = static_cast<int>(parseNatural(line.substr(line.find(' ') + 1, 3)).value_or(0))};
        } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
            m_reply.headers[lowerCase(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
        }
        return true;
    }

    bool takeBody(std::string_view bytes)
    {
        if (m_sink && m_reply.isSuccess()) {
            return m_sink(m_reply, bytes);
        }
        if (std::ssize(m_reply.body.append(bytes)) > limits::replyBytes) {
            throw RemoteFailure(m_request.place, "the server's reply is far longer than any listing",
                                "Check the address");
        }
        return true;
    }

    /// Throws if it would not pass.
    std::string passingFault(CURLcode code) const
    {
        const std::string_view origin = originOf(m_request.url);
        const std::string host(origin.substr(origin.find_last_of("/@") + 1));
        switch (code) {
        case CURLE_PEER_FAILED_VERIFICATION:
        case CURLE_SSL_CACERT_BADFILE:
            throw RemoteFailure(m_request.place, "the certificate of " + host + " could not be verified",
                                "If your organisation has its own authority, name its certificates in CURL_CA_BUNDLE");
        case CURLE_URL_MALFORMAT:
        case CURLE_UNSUPPORTED_PROTOCOL:
            throw RemoteFailure(m_request.place, "the server's address is no http or https URL",
                                "Check the place and the endpoint");
        case CURLE_COULDNT_RESOLVE_HOST: return "the host " + host + " was not found";
        case CURLE_COULDNT_CONNECT: return host + " took no connection";
        case CURLE_OPERATION_TIMEDOUT: return host + " did not answer in time";
        case CURLE_PARTIAL_FILE: return host + " cut its reply short";
        default: return "the connection to " + host + " failed (" + curl().describe(code) + ")";
        }
    }

    const Request& m_request;
    const BodySink& m_sink;
    Curl& m_library = curl();
    CURL* m_handle = nullptr;
    curl_slist* m_headers = nullptr;
    Reply m_reply;
    bool m_hasEnough = false;
    std::exception_ptr m_thrown;
};

} // namespace

std::string Reply::header(const std::string& name) const
{
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
}

Request redirected(Request request, const std::string& url)
{
    if (request.url.starts_with("https:") && !url.starts_with("https:")) {
        throw RemoteFailure(request.place, "the server redirects to an address without TLS",
                            "Ask whoever runs it for an https address");
    }
    if (originOf(url) != originOf(request.url)) {
        request.secretHeader.clear();
        request.awsKeys.clear();
    }
    request.url = url;
    return request;
}

Reply transfer(Request request, const BodySink& sink)
{
    constexpr int mostRedirects = 10;
    for (int redirects = 0; redirects <= mostRedirects; ++redirects) {
        throwIfStopped();
        Exchange exchange(request, sink);
        Reply reply = exchange.run();
        const std::string next = request.followsRedirects && reply.status / 100 == 3 ? exchange.nextUrl() : "";
        if (next.empty()) {
            return reply;
        }
        request = redirected(request, next);
    }
    throw RemoteFailure(request.place, "the server redirects without end", "Check the address");
}

} // namespace ckptscope::http
