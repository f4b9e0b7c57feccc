#include "app/cli/interruption.h"

namespace ckptscope::cli {
namespace {

constexpr int wakeSignal = SIGUSR2;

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
        for (int number = 0; sigwait(&m_signals, &number) == 0 && number != wakeSignal;) {
            m_stop.request_stop();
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
