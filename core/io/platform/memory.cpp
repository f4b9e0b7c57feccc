#include "core/io/platform/memory.h"

#include <memory>

#include <sys/mman.h>
#include <unistd.h>
#ifdef __linux__
#include <malloc.h>
#endif

namespace ckptscope {

Pages::Pages(size_t bytes)
{
    void* const start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        throw std::bad_alloc();
    }
    m_bytes = {static_cast<std::byte*>(start), bytes};
    preferLargePages(m_bytes);
}

Pages::~Pages()
{
    ::munmap(m_bytes.data(), m_bytes.size());
}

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

void touchPages([[maybe_unused]] std::span<std::byte> memory)
{
#ifdef __linux__
    constexpr int populateForWriting = 23; // of Linux 5.14, and so not in older headers
    static const auto page = static_cast<size_t>(::getpagesize());
    void* start = memory.data();
    if (size_t size = memory.size(); std::align(page, page, start, size)) {
        ::madvise(start, size / page * page, populateForWriting);
    }
#endif
}

void mergeBlocksAsTheyAreFreed()
{
#ifdef M_MXFAST
    mallopt(M_MXFAST, 0);
#endif
}

void giveBackLargeBlocks()
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 1 << 19);
#endif
}

} // namespace ckptscope
