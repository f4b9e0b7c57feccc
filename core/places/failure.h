#pragma once

#include <chrono>
#include <stdexcept>
#include <string>

/// What goes wrong on a network, and how long it is put up with.
namespace ckptscope {

/// A store that could not be asked, or a file that changed there. It is no Error, because readers pass over a file with
/// one of those, and a lost connection must never make them choose another step or do without a config.
class RemoteFailure : public std::runtime_error {
public:
    RemoteFailure(const std::string& place, const std::string& cause, const std::string& wayOut);
};

RemoteFailure changedWhileRead(const std::string& place);

/// How long a server may say nothing. CKPTSCOPE_TIMEOUT gives it in seconds.
std::chrono::seconds networkPatience();

/// Counts the failures of one request.
class Retries {
public:
    explicit Retries(std::string place, int most = usual) : m_place(std::move(place)), m_most(most) {}

    /// Waits before the next try, longer each time, or throws a RemoteFailure if there have been too many.
    void after(const std::string& cause, std::chrono::seconds askedToWait = {});
    /// Some bytes have come, so the next failure is the first again.
    void reset() { m_failures = 0; }

    static constexpr int usual = 4;

private:
    std::string m_place;
    int m_most;
    int m_failures = 0;
};

} // namespace ckptscope
