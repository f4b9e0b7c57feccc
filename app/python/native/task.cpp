// The library's functions. Each request runs on a thread of its own, so that Python can wait in short stretches, and
// between them see to its signals and show the progress.

#include "app/cli/remedies.h"
#include "app/python/native/reading.h"
#include "app/python/native/selecting.h"
#include "core/io/platform/system.h"
#include "core/io/stopping.h"
#include "core/kernels/built_in.h"

#include <atomic>
#include <future>

namespace ckptscope::python {

class Task {
public:
    Task(std::string request, const Task* earlier)
        : m_tensors(earlier ? earlier->m_tensors : nullptr),
          m_reply(std::async(std::launch::async, &Task::run, this, std::move(request)))
    {
    }
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    /// Waits for the thread, which may be writing into the caller's memory.
    ~Task() { m_stop.request_stop(); }

    const char* wait(std::chrono::milliseconds time, double& share) const
    {
        const bool isDone = m_reply.wait_for(time) == std::future_status::ready;
        share = m_share;
        return isDone ? m_reply.get().c_str() : nullptr;
    }

private:
    std::string run(const std::string& text)
    {
        blockSignalsInThisThread();
        const StopScope scope(m_stop.get_token());
        try {
            const Json request = parseJson(text, "the request");
            if (m_tensors) {
                return inlineJson(
                    readInto(*m_tensors, request,
                             {.stop = m_stop.get_token(), .progress = [this](double share) { m_share = share; }}));
            }
            auto tensors = std::make_shared<ExportJob>();
            std::string reply = inlineJson(select(request, *tensors));
            m_tensors = std::move(tensors);
            return reply;
        } catch (const std::exception& failure) {
            return inlineJson({{"error", cli::errorJson(failure)}});
        }
    }

    std::stop_source m_stop;
    std::atomic<double> m_share = 0;
    std::shared_ptr<const ExportJob> m_tensors;
    /// Last, so that its thread ends before the rest goes.
    std::shared_future<std::string> m_reply;
};

} // namespace ckptscope::python

using ckptscope::python::Task;

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): Python finds them by name
extern "C" {

/// Without an earlier task it selects tensors, and with one it reads some of those. Null if no thread can start.
Task* ckptscope_task_start(const char* request, const Task* earlier) noexcept
{
    try {
        ckptscope::kernels::useBuiltInArithmetic();
        return new Task(request, earlier);
    } catch (const std::exception&) {
        return nullptr;
    }
}

/// The reply, which lasts as long as the task, or null if there is none yet.
const char* ckptscope_task_wait(const Task* task, int milliseconds, double* share) noexcept
{
    return task->wait(std::chrono::milliseconds(milliseconds), *share);
}

/// Stops it first, if it is still at work.
void ckptscope_task_free(Task* task) noexcept
{
    delete task;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
