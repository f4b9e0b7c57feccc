#pragma once

#include "core/io/stopping.h"

#include <QCoreApplication>
#include <QThreadPool>

#include <functional>
#include <utility>

namespace ckptscope::gui {

/// Runs work off the GUI thread and hands the outcome back on it, unless newer work has been started or this
/// object is gone. The work must own all that it touches. Once it is no longer wanted, it stops waiting for a network.
class LatestJob {
public:
    using Failed = std::function<void(const std::exception&)>;

    LatestJob() = default;
    LatestJob(const LatestJob&) = delete;
    LatestJob& operator=(const LatestJob&) = delete;
    ~LatestJob() { cancel(); }

    template <typename Work, typename Done>
    void start(Work work, Done done, Failed failed)
    {
        cancel();
        m_ticket = std::make_shared<std::stop_source>();
        pool().start([this, ticket = std::weak_ptr(m_ticket), stop = m_ticket->get_token(), work = std::move(work),
                      done = std::move(done), failed = std::move(failed)] {
            if (ticket.expired()) {
                return;
            }
            const StopScope scope(stop);
            std::function<void()> deliver;
            try {
                deliver = [done, result = work()] { done(result); };
            } catch (const std::exception&) {
                deliver = [failed, error = std::current_exception()] { report(error, failed); };
            }
            // The ticket dies with this object and on the GUI thread, so there it vouches for `this`.
            QMetaObject::invokeMethod(
                QCoreApplication::instance(),
                [this, ticket, deliver] {
                    if (!ticket.expired()) {
                        cancel();
                        deliver();
                    }
                },
                Qt::QueuedConnection);
        });
    }

    void cancel()
    {
        if (m_ticket) {
            std::exchange(m_ticket, nullptr)->request_stop();
        }
    }
    bool isRunning() const { return m_ticket != nullptr; }

private:
    static QThreadPool& pool()
    {
        // A slow mount or a long export must not hold up the next diff, however few cores there are.
        constexpr int leastThreads = 8;
        QThreadPool& pool = *QThreadPool::globalInstance();
        pool.setMaxThreadCount(std::max(pool.maxThreadCount(), leastThreads));
        return pool;
    }

    static void report(const std::exception_ptr& error, const Failed& failed)
    {
        try {
            std::rethrow_exception(error);
        } catch (const std::exception& exception) {
            failed(exception);
        }
    }

    std::shared_ptr<std::stop_source> m_ticket;
};

} // namespace ckptscope::gui
