#include "core/places/failure.h"

#include "core/io/error.h"
#include "core/io/platform/system.h"
#include "core/io/stopping.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {

RemoteFailure::RemoteFailure(const std::string& place, const std::string& cause, const std::string& wayOut)
    : std::runtime_error(Error(ErrorKind::Io, place, cause, wayOut).what())
{
}

RemoteFailure changedWhileRead(const std::string& place)
{
    return {place, "the file has changed since it was opened",
            "Wait until it is no longer being written, and open it again"};
}

std::chrono::seconds networkPatience()
{
    constexpr int64_t usual = 20;
    constexpr int64_t longest = 3600;
    return std::chrono::seconds(
        std::clamp<int64_t>(parseNatural(environmentVariable("CKPTSCOPE_TIMEOUT")).value_or(usual), 1, longest));
}

void Retries::after(const std::string& cause, std::chrono::seconds askedToWait)
{
    constexpr std::chrono::minutes longestWait(5); // the window of the Hub's rate limits
    constexpr std::chrono::milliseconds firstWait(125);
    throwIfStopped();
    if (askedToWait > longestWait) {
        throw RemoteFailure(m_place, cause,
                            fmt::format("It asks to be tried again in {} seconds", askedToWait.count()));
    }
    if (++m_failures > m_most) {
        throw RemoteFailure(m_place, m_most == 0 ? cause : fmt::format("{}, {} times in a row", cause, m_failures),
                            "Check the network and the server, and try again");
    }
    sleepUnlessStopped(
        std::max<std::chrono::milliseconds>(askedToWait, firstWait * (1 << (m_failures - 1)) * m_failures));
}

} // namespace ckptscope
