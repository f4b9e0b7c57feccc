#include "core/io/parallel.h"

#include "core/io/platform/system.h"
#include "core/io/stopping.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace ckptscope {

namespace {

std::atomic<unsigned> chosenThreads = 0;

} // namespace

unsigned defaultThreadCount()
{
    // More would not make a disk faster, and each thread holds a few slabs of memory.
    static const unsigned automatic = std::clamp(usableCores(), 1U, 8U);
    return chosenThreads > 0 ? chosenThreads.load() : automatic;
}

void setDefaultThreadCount(unsigned threads)
{
    chosenThreads = threads;
}

void parallelFor(size_t count, unsigned threads, const std::function<void(size_t, unsigned)>& work)
{
    std::atomic<size_t> next = 0;
    std::mutex mutex;
    size_t failedIndex = count;
    std::exception_ptr failure;

    const auto loop = [&, stop = currentStop()](unsigned thread) {
        const StopScope scope(stop);
        for (size_t index = next++; index < count; index = next++) {
            try {
                work(index, thread);
            } catch (...) {
                next = count;
                const std::scoped_lock lock(mutex);
                if (index < failedIndex) {
                    failedIndex = index;
                    failure = std::current_exception();
                }
            }
        }
    };
    {
        std::vector<std::jthread> helpers;
        for (unsigned thread = 1; thread < std::min<size_t>(threads, count); ++thread) {
            try {
                helpers.emplace_back(loop, thread);
            } catch (const std::system_error&) {
                break; // under a limit on threads or memory, fewer do the work
            }
        }
        loop(0);
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

} // namespace ckptscope
