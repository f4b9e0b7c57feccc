#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

/// One exchange with a server, through libcurl. That is loaded on first use, so that local work starts no slower.
namespace ckptscope::http {

struct Request {
    /// What messages name, since a URL may hold a secret.
    std::string place{};
    std::string url{};
    std::string method = "GET";
    std::vector<std::string> headers{};
    std::span<const std::byte> body{};
    /// These two go only to the origin of `url`: a header, and the keys to sign with as "ID:SECRET".
    std::string secretHeader{};
    std::string awsKeys{};
    std::string awsRegion{};
    bool followsRedirects = true;
};

struct Reply {
    /// 0 if none came.
    int status = 0;
    /// By their names in lower case.
    std::map<std::string, std::string> headers{};
    std::string body{};
    /// Where it came from, after redirects.
    std::string url{};
    /// Why it did not come, or not whole, if that may pass.
    std::string fault{};

    std::string header(const std::string& name) const;
    bool isSuccess() const { return status / 100 == 2; }
};

/// Takes the body of a success in place of the Reply. It returns false when it wants no more.
using BodySink = std::function<bool(const Reply& reply, std::string_view bytes)>;

/// Follows redirects, and does not try again. Throws a RemoteFailure for what another try would not mend.
Reply transfer(Request request, const BodySink& sink = {});
/// The same request to another URL, without the secrets unless that has the same origin.
Request redirected(Request request, const std::string& url);

} // namespace ckptscope::http
