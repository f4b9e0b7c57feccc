#pragma once

#include <cstdint>
#include <filesystem>

namespace ckptscope {

/// A hint that an empty file will grow to this size. Its size stays as it is.
void reserveSpace(const std::filesystem::path& file, int64_t bytes);
/// What it takes of its disk, with any reserved space. 0 if that is unknown.
int64_t spaceTakenBy(const std::filesystem::path& file);

} // namespace ckptscope
