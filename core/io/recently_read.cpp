#include "core/io/recently_read.h"

#include <deque>
#include <utility>

namespace ckptscope {

void keepForAWhile(std::shared_ptr<const void> value, int64_t bytes)
{
    constexpr int64_t mostBytes = int64_t{64} << 20;
    static std::mutex mutex;
    static std::deque<std::pair<std::shared_ptr<const void>, int64_t>> kept;
    static int64_t total = 0;
    const std::scoped_lock lock(mutex);
    total += kept.emplace_back(std::move(value), bytes).second;
    // Two at least, since two adapters on one weight take turns.
    for (; total > mostBytes && kept.size() > 2; kept.pop_front()) {
        total -= kept.front().second;
    }
}

} // namespace ckptscope
