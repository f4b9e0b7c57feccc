// Preloaded into a program to count, discard or fail its file operations, so that the product needs no test hooks.
//
//   IO_SHIM_REPORT=FILE    at exit, writes the count of each operation, and the bytes read
//   IO_SHIM_DISCARD=1      writes go nowhere, and the disk is never full
//   IO_SHIM_FAIL="OPERATION N ACTION"
//                          at the Nth read, write, flush, close, rename or create, ACTION is `once` (EIO), `lasting`
//                          (ENOSPC from then on), `kill`, `interrupt`, or a shell command to run first
//   IO_SHIM_PLAIN_RENAME=1 renames take no flags, as on NFS
//   IO_SHIM_FREE_BLOCKS=N  the disk has this much room

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace {

enum Operation { Read, Write, Flush, Close, Rename, Create, OperationCount };
constexpr std::array<std::string_view, OperationCount> names{"read", "write", "flush", "close", "rename", "create"};

std::array<std::atomic<long>, OperationCount> counts;
std::atomic<long> bytesRead;

bool discards()
{
    static const bool isSet = std::getenv("IO_SHIM_DISCARD") != nullptr;
    return isSet;
}

/// Counts an operation, and returns whether it is to fail.
bool fails(Operation operation)
{
    static const char* const plan = std::getenv("IO_SHIM_FAIL");
    const long number = ++counts[operation];
    if (!plan || !std::string_view(plan).starts_with(names[operation])) {
        return false;
    }
    char* rest = nullptr;
    const long wanted = std::strtol(plan + names[operation].size(), &rest, 10);
    const std::string_view action = rest + 1;
    if (action == "once" || action == "lasting") {
        errno = action == "once" ? EIO : ENOSPC;
        return action == "once" ? number == wanted : number >= wanted;
    }
    if (number == wanted && (action == "kill" || action == "interrupt")) {
        kill(getpid(), action == "kill" ? SIGKILL : SIGINT);
        usleep(20'000); // for the thread that listens
    } else if (number == wanted) {
        unsetenv("LD_PRELOAD");
        return std::system(rest + 1) != 0; // NOLINT(bugprone-command-processor): the test's own command
    }
    return false;
}

template <typename Function>
Function* next(const char* name)
{
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

__attribute__((destructor)) void report()
{
    const char* path = std::getenv("IO_SHIM_REPORT");
    if (FILE* file = path ? std::fopen(path, "w") : nullptr) {
        for (size_t i = 0; i < names.size(); ++i) {
            std::fprintf(file, "%s %ld\n", std::string(names[i]).c_str(), counts[i].load());
        }
        std::fprintf(file, "bytes %ld\n", bytesRead.load());
        std::fclose(file);
    }
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" {

ssize_t pread(int file, void* buffer, size_t size, off_t offset)
{
    static auto* const real = next<decltype(pread)>("pread");
    const ssize_t count = fails(Read) ? -1 : real(file, buffer, size, offset);
    bytesRead += count > 0 ? count : 0;
    return count;
}

ssize_t pwrite(int file, const void* buffer, size_t size, off_t offset)
{
    static auto* const real = next<decltype(pwrite)>("pwrite");
    return fails(Write) ? -1 : discards() ? static_cast<ssize_t>(size) : real(file, buffer, size, offset);
}

int fallocate(int file, int mode, off_t offset, off_t size)
{
    return discards() ? 0 : next<decltype(fallocate)>("fallocate")(file, mode, offset, size);
}

int fsync(int file)
{
    return fails(Flush) ? -1 : next<decltype(fsync)>("fsync")(file);
}

int close(int file)
{
    const bool isOutput = (fcntl(file, F_GETFL) & O_ACCMODE) == O_WRONLY;
    const int result = next<decltype(close)>("close")(file);
    return isOutput && fails(Close) ? -1 : result;
}

int rename(const char* from, const char* to) noexcept
{
    return fails(Rename) ? -1 : next<decltype(rename)>("rename")(from, to);
}

int renameat2(int fromFolder, const char* from, int toFolder, const char* to, unsigned flags) noexcept
{
    if (std::getenv("IO_SHIM_PLAIN_RENAME")) {
        errno = EINVAL;
        return -1;
    }
    return fails(Rename) ? -1 : next<decltype(renameat2)>("renameat2")(fromFolder, from, toFolder, to, flags);
}

char* mkdtemp(char* pattern) noexcept
{
    return fails(Create) ? nullptr : next<decltype(mkdtemp)>("mkdtemp")(pattern);
}

int statvfs(const char* path, struct statvfs* status) noexcept
{
    const int result = next<int(const char*, struct statvfs*)>("statvfs")(path, status);
    if (const char* blocks = discards() ? "1000000000000" : std::getenv("IO_SHIM_FREE_BLOCKS")) {
        status->f_bavail = status->f_bfree = std::strtoul(blocks, nullptr, 10);
    }
    return result;
}

} // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
