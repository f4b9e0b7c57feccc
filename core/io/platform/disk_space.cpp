#include "core/io/platform/disk_space.h"

#include "core/io/platform/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

namespace ckptscope {

void reserveSpace([[maybe_unused]] const std::filesystem::path& file, [[maybe_unused]] int64_t bytes)
{
#ifdef __linux__
    // ext4 otherwise books each 4 kB by itself. On others it may write zeros, or turn compression off.
    const Descriptor descriptor(::open(file.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
    if (struct statfs system{}; ::fstatfs(descriptor.get(), &system) == 0 && system.f_type == EXT4_SUPER_MAGIC) {
        ::fallocate(descriptor.get(), FALLOC_FL_KEEP_SIZE, 0, bytes);
    }
#endif
}

int64_t spaceTakenBy(const std::filesystem::path& file)
{
    constexpr int64_t blockBytes = 512;
    struct stat status{};
    return ::stat(file.c_str(), &status) == 0 ? status.st_blocks * blockBytes : 0;
}

} // namespace ckptscope
