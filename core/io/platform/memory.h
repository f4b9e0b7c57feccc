#pragma once

#include <cstddef>
#include <span>

namespace ckptscope {

/// Memory that goes straight back to the system, and not to the heap of a thread. It prefers large pages.
class Pages {
public:
    explicit Pages(size_t bytes);
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages();

    std::span<std::byte> bytes() const { return m_bytes; }

private:
    std::span<std::byte> m_bytes;
};

/// A hint that all of this memory is about to be written. In small pages, touching it takes longer than the writing.
void preferLargePages(std::span<std::byte> memory);
/// A hint that this part is next. One call for all its pages is quicker than a fault for each.
void touchPages(std::span<std::byte> memory);

/// Otherwise glibc merges a freed plan's million blocks all at once, on whichever thread allocates next.
void mergeBlocksAsTheyAreFreed();

/// Otherwise glibc soon keeps large blocks for the thread that freed them, which raises the peak.
void giveBackLargeBlocks();

} // namespace ckptscope
