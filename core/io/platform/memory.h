#pragma once

#include <cstddef>
#include <span>

namespace ckptscope {

/// A hint that all of this memory is about to be written. In small pages, touching it takes longer than the writing.
void preferLargePages(std::span<std::byte> memory);

/// Otherwise glibc merges a freed plan's million blocks all at once, on whichever thread allocates next.
void mergeBlocksAsTheyAreFreed();

} // namespace ckptscope
