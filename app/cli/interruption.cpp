#include "app/cli/interruption.h"

#include <chrono>
#include <cstdlib>

namespace ckptscope::cli {
namespace {

constexpr int wakeSignal = SIGUSR2;
/// `timeout` and some schedulers send their signal twice at once.
constexpr std::chrono::seconds patience(1);

} // namespace

Interruption::Interruption()
{
    sigemptyset(&m_signals);
    sigaddset(&m_signals, wakeSignal);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        // Under nohup, a hang-up is meant to be ignored.
        struct sigaction current{};
        if (sigaction(number, nullptr, &current) == 0 && (number != SIGHUP || current.sa_handler != SIG_IGN)) {
            sigaddset(&m_signals, number);
        }
    }
    pthread_sigmask(SIG_BLOCK, &m_signals, &m_previous);
    m_listener = std::thread([this] {
        std::chrono::steady_clock::time_point first;
        for (int number = 0; sigwait(&m_signals, &number) == 0 && number != wakeSignal;) {
            const auto now = std::chrono::steady_clock::now();
            if (m_stop.request_stop()) {
                first = now;
            } else if (now - first > patience) {
                std::_Exit(128 + number);
            }
        }
    });
}

Interruption::~Interruption()
{
    pthread_kill(m_listener.native_handle(), wakeSignal);
    m_listener.join();
    pthread_sigmask(SIG_SETMASK, &m_previous, nullptr);
}

} // namespace ckptscope::cli
