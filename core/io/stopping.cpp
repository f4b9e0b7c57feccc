#include "core/io/stopping.h"

#include "core/io/error.h"

#include <condition_variable>
#include <mutex>
#include <utility>

namespace ckptscope {
namespace {

thread_local std::stop_token threadsStop;

} // namespace

StopScope::StopScope(std::stop_token stop) : m_previous(threadsStop)
{
    if (stop.stop_possible()) {
        threadsStop = std::move(stop);
    }
}

StopScope::~StopScope()
{
    threadsStop = m_previous;
}

const std::stop_token& currentStop()
{
    return threadsStop;
}

void throwIfStopped()
{
    if (threadsStop.stop_requested()) {
        throw Cancelled();
    }
}

void sleepUnlessStopped(std::chrono::milliseconds time)
{
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, threadsStop, time, [] { return false; });
    throwIfStopped();
}

} // namespace ckptscope
