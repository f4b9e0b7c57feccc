#include "core/places/ssh/host.h"

#include "core/io/platform/system.h"
#include "core/io/stopping.h"
#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::ssh {

Host& Host::named(const std::string& name)
{
    static std::mutex mutex;
    // Never freed: ssh ends when its input does, and a thread may still be logging in.
    static auto* const hosts = new std::map<std::string, Host*>;
    const std::scoped_lock lock(mutex);
    Host*& host = (*hosts)[name];
    return *(host = host ? host : new Host(name));
}

std::shared_ptr<Session> Host::session()
{
    const int failedBefore = m_failedLogins;
    std::unique_lock loggingIn(m_loggingIn, std::defer_lock);
    while (!loggingIn.try_lock_for(std::chrono::milliseconds(50))) {
        throwIfStopped();
    }
    std::unique_lock lock(m_mutex);
    std::erase_if(m_sessions, [](const auto& each) { return !each->isAlive(); });
    if (!m_sessions.empty()) {
        return *std::ranges::min_element(m_sessions, {}, &Session::waiting);
    }
    m_bytesRead = 0;
    lock.unlock();
    try {
        if (m_failedLogins != failedBefore) {
            std::rethrow_exception(m_loginFailure);
        }
        auto session = std::make_shared<Session>(m_name, true);
        m_wasConnected = true;
        lock.lock();
        return m_sessions.emplace_back(std::move(session));
    } catch (const RemoteFailure& failure) {
        m_loginFailure = std::current_exception();
        ++m_failedLogins;
        // The network that cut the last connection may need a moment. A refused login is not tried again.
        if (m_wasConnected && (contains(failure.what(), "Connection ") || contains(failure.what(), "Network "))) {
            throw Disconnected("the connection was lost, and the host took no new one");
        }
        throw;
    }
}

void Host::noteRead(int64_t bytes)
{
    constexpr int64_t much = int64_t{16} << 20;
    const std::scoped_lock lock(m_mutex);
    m_bytesRead += bytes;
    if (m_bytesRead >= much && m_bytesRead - bytes < much) {
        std::thread([this] { addSessions(); }).detach();
    }
}

void Host::addSessions()
{
    constexpr int more = 3;
    blockSignalsInThisThread();
    try {
        // One after the other, so that a host which wants a second factor sees a single failed login.
        for (int added = 0; added < more; ++added) {
            auto session = std::make_shared<Session>(m_name, false);
            const std::scoped_lock lock(m_mutex);
            m_sessions.push_back(std::move(session));
        }
    } catch (const std::exception&) {
        return; // one connection will do
    }
}

} // namespace ckptscope::ssh
