#pragma once

#include "app/gui/common/background.h"
#include "core/values/slabs.h"

#include <QTimer>

#include <atomic>

namespace ckptscope::gui {

/// A LatestJob for long reads: it really stops when it is cancelled or replaced, and it reports progress.
class ValueJob {
public:
    ValueJob() { m_timer.setInterval(80); }
    ValueJob(const ValueJob&) = delete;
    ValueJob& operator=(const ValueJob&) = delete;
    ~ValueJob() { cancel(); }

    /// `work` takes a Work. `tick` gets the share that is done, now and then, on the GUI thread.
    template <typename Run, typename Done>
    void start(Run work, Done done, const LatestJob::Failed& failed, const std::function<void(double)>& tick = {})
    {
        cancel();
        m_stop = {};
        const auto share = std::make_shared<std::atomic<double>>();
        if (tick) {
            QObject::connect(&m_timer, &QTimer::timeout, [tick, share] { tick(*share); });
            m_timer.start();
        }
        m_job.start(
            [work = std::move(work), share, stop = m_stop.get_token()] {
                return work(Work{.stop = stop, .progress = [share](double done) { *share = done; }});
            },
            [this, done = std::move(done)](const auto& result) {
                m_timer.stop();
                done(result);
            },
            [this, failed](const std::exception& error) {
                m_timer.stop();
                failed(error);
            });
    }

    void cancel()
    {
        m_stop.request_stop();
        m_job.cancel();
        m_timer.stop();
        QObject::disconnect(&m_timer, &QTimer::timeout, nullptr, nullptr);
    }

    bool isRunning() const { return m_job.isRunning(); }

private:
    std::stop_source m_stop;
    QTimer m_timer;
    LatestJob m_job;
};

} // namespace ckptscope::gui
