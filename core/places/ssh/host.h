#pragma once

#include "core/places/ssh/session.h"

namespace ckptscope::ssh {

/// The connections to one host. They last as long as the process, so that the user logs in once.
class Host {
public:
    static Host& named(const std::string& name);

    /// The least busy one. It logs in if there is none.
    std::shared_ptr<Session> session();
    /// Runs `use`, and again on a new connection if that is lost.
    template <typename Use>
    auto with(const std::string& place, Use use)
    {
        for (Retries retries(place);;) {
            try {
                return use(session());
            } catch (const Disconnected& lost) {
                retries.after(lost.what());
            }
        }
    }

    /// One connection carries only 2 MB in a round trip. After much has been read, more are opened, but only if they
    /// need no prompt.
    void noteRead(int64_t bytes);

private:
    explicit Host(std::string name) : m_name(std::move(name)) {}

    void addSessions();

    std::string m_name;
    std::timed_mutex m_loggingIn;
    std::mutex m_mutex;
    std::vector<std::shared_ptr<Session>> m_sessions;
    /// Of the last login, for those who waited for it and should not prompt again.
    std::exception_ptr m_loginFailure;
    std::atomic<int> m_failedLogins = 0;
    bool m_wasConnected = false;
    int64_t m_bytesRead = 0;
};

} // namespace ckptscope::ssh
