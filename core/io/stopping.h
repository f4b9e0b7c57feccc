#pragma once

#include <chrono>
#include <stop_token>

namespace ckptscope {

/// While it lives, this thread and the helpers that it starts give up waiting for a network when the token says so.
/// Sources are shared between pieces of work, so the token cannot be theirs.
class StopScope {
public:
    explicit StopScope(std::stop_token stop);
    StopScope(const StopScope&) = delete;
    StopScope& operator=(const StopScope&) = delete;
    ~StopScope();

private:
    std::stop_token m_previous;
};

const std::stop_token& currentStop();
/// These two throw Cancelled on a stop.
void throwIfStopped();
void sleepUnlessStopped(std::chrono::milliseconds time);

} // namespace ckptscope
