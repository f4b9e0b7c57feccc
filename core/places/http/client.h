#pragma once

#include "core/places/failure.h"
#include "core/places/http/transfer.h"
#include "core/places/store.h"

/// Requests that are tried again, and ranges that are checked.
namespace ckptscope::http {

/// Returns the first whole reply that is not a passing failure, whatever its status.
Reply send(const Request& request, int retries = Retries::usual, const BodySink& sink = {});
/// For a status that the caller has no better words for.
RemoteFailure unexpected(const std::string& place, const Reply& reply);
/// What tells one version of a file from the next: its ETag, or else its time. Empty if it has neither.
std::string versionOf(const Reply& reply);
/// Of the whole file, from a reply to a request for a range.
std::optional<int64_t> wholeSizeOf(const Reply& reply);

struct File {
    /// Called for each try, since keys expire.
    std::function<Request()> request{};
    int64_t size = 0;
    /// As versionOf gives it. Empty where the URL itself names one version.
    std::string version{};
    std::function<RemoteFailure(const Reply&)> explain{};
};

/// It goes on where a reply was cut, and takes no byte whose place and version the reply does not vouch for.
RangeReader rangesOf(File file);

} // namespace ckptscope::http
