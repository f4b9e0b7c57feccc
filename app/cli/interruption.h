#pragma once

#include <csignal>
#include <stop_token>
#include <thread>

namespace ckptscope::cli {

/// While it lives, SIGINT, SIGTERM and SIGHUP ask the work to stop instead of ending the process, so that an
/// export can remove its draft. A later one ends it, in case a read hangs on a dead mount.
/// Create it before any other thread.
class Interruption {
public:
    Interruption();
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption();

    std::stop_token token() const { return m_stop.get_token(); }

private:
    sigset_t m_signals{};
    sigset_t m_previous{};
    std::stop_source m_stop;
    std::thread m_listener;
};

} // namespace ckptscope::cli
