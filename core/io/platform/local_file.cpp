#include "core/io/platform/local_file.h"

#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/platform/descriptor.h"
#include "core/io/platform/system.h"
#include "core/io/recent_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>

namespace ckptscope {
namespace {

/// A quarter of what the process may have. Each slab of a tensor that is cut by columns reads every rank's file.
RecentCache<Descriptor>& openFiles()
{
    // Never freed, since a file may be closed after main.
    static auto* const files = new RecentCache<Descriptor>(std::clamp<size_t>(descriptorLimit() / 4, 16, 512));
    return *files;
}

/// Tells one version of a file from the next.
struct Stamp {
    ino_t inode = 0;
    int64_t size = 0;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;

    bool operator==(const Stamp&) const = default;
};

Stamp stampOf(const struct stat& status)
{
#ifdef __APPLE__
    const timespec& changed = status.st_mtimespec;
#else
    const timespec& changed = status.st_mtim;
#endif
    return {status.st_ino, status.st_size, changed.tv_sec, changed.tv_nsec};
}

class LocalFile : public FileSource {
public:
    explicit LocalFile(const std::filesystem::path& path) : m_name(path), m_absolute(std::filesystem::absolute(path))
    {
        auto opened = open();
        const struct stat status = statusOf(*opened);
        m_stamp = stampOf(status);
        // A copy can keep the time of the last write, but not that of the last change. Inodes differ between mounts.
        m_version = fmt::format("{} {}.{} {}.{}", m_stamp.size, m_stamp.seconds, m_stamp.nanoseconds,
                                status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
        openFiles().get(this, [&] { return opened; });
    }
    ~LocalFile() override { openFiles().forget(this); }

    const std::string& name() const override { return m_name; }
    int64_t size() const override { return m_stamp.size; }
    std::string version() const override { return m_version; }
    /// As on NFS or Lustre, where a call costs more than on a local disk.
    RequestCost cost() const override { return {.worthBytes = 1 << 16, .longestBytes = 1 << 20}; }

private:
    std::shared_ptr<Descriptor> open() const
    {
        // Without O_NONBLOCK, opening a named pipe would wait for ever.
        Descriptor file(::open(m_absolute.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        if (!file.valid()) {
            throw systemError(m_name, "open it", errno);
        }
        return std::make_shared<Descriptor>(std::move(file));
    }

    struct stat statusOf(const Descriptor& file) const
    {
        struct stat status{};
        if (::fstat(file.get(), &status) != 0) {
            throw systemError(m_name, "read it", errno);
        }
        if (!S_ISREG(status.st_mode)) {
            throw Error(ErrorKind::NotACheckpoint, m_name, "it is not a regular file",
                        "Give the path of a file, not of a folder, pipe or device");
        }
        return status;
    }

    void fetch(int64_t offset, std::span<std::byte> out) const override
    {
        const auto file = openFiles().get(this, [this] { return open(); });
        while (!out.empty()) {
            const ssize_t count = ::pread(file->get(), out.data(), out.size(), offset);
            if (count < 0 && errno == EINTR) {
                continue;
            }
            if (count < 0) {
                throw systemError(m_name, "read it", errno);
            }
            if (count == 0) {
                break;
            }
            out = out.subspan(count);
            offset += count;
        }
        // After the read, because torch.save overwrites in place: the bytes could be another step's weights.
        if (!out.empty() || stampOf(statusOf(*file)) != m_stamp) {
            throw Error(ErrorKind::Io, m_name, "the file has changed since it was opened",
                        "Wait until it is no longer being written, and open it again");
        }
    }

    std::string m_name;
    std::filesystem::path m_absolute;
    Stamp m_stamp;
    std::string m_version;
};

} // namespace

SourcePtr openLocalFile(const std::filesystem::path& path)
{
    return std::make_shared<LocalFile>(path);
}

} // namespace ckptscope
