#include "core/io/platform/memory.h"

#include <memory>

#include <sys/mman.h>
#ifdef __linux__
#include <malloc.h>
#endif

namespace ckptscope {

void preferLargePages([[maybe_unused]] std::span<std::byte> memory)
{
#ifdef MADV_HUGEPAGE
    constexpr size_t page = size_t{1} << 21;
    void* start = memory.data();
    if (size_t size = memory.size(); std::align(page, page, start, size)) {
        ::madvise(start, size / page * page, MADV_HUGEPAGE);
    }
#endif
}

void mergeBlocksAsTheyAreFreed()
{
#ifdef M_MXFAST
    mallopt(M_MXFAST, 0);
#endif
}

} // namespace ckptscope
