#include "core/io/platform/system.h"

#include "core/io/error.h"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

namespace ckptscope {

unsigned usableCores()
{
#ifdef __linux__
    if (cpu_set_t cores; sched_getaffinity(0, sizeof(cores), &cores) == 0) {
        return CPU_COUNT(&cores);
    }
#endif
    return std::thread::hardware_concurrency();
}

size_t descriptorLimit() noexcept
{
    constexpr size_t modest = 256;
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : modest;
}

bool isTerminal(std::FILE* stream)
{
    return ::isatty(fileno(stream)) != 0;
}

std::filesystem::path programPath()
{
#ifdef __linux__
    return std::filesystem::read_symlink("/proc/self/exe");
#else
    Dl_info own{}; // the core is linked into the program
    return dladdr(reinterpret_cast<void*>(&programPath), &own) != 0 ? std::filesystem::canonical(own.dli_fname) : "";
#endif
}

int parentProcess()
{
    return ::getppid();
}

std::string environmentVariable(const char* name)
{
    const char* value = std::getenv(name);
    return value ? value : "";
}

void blockSignalsInThisThread()
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

void requireWritable(const std::filesystem::path& folder, const std::filesystem::path& target)
{
    if (::faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0) {
        throw systemError(target, "create it", errno);
    }
}

TemporaryFolder::TemporaryFolder()
{
    std::string name = absolute(std::filesystem::temp_directory_path() / "ckptscope-XXXXXX");
    if (!mkdtemp(name.data())) {
        throw systemError(name, "create it", errno);
    }
    m_path = name;
}

TemporaryFolder::~TemporaryFolder()
{
    std::error_code ignored;
    remove_all(m_path, ignored);
}

LoadedSymbol loadSymbol(const std::filesystem::path& library, const char* name)
{
    void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* address = handle ? dlsym(handle, name) : nullptr;
    return {address, address ? "" : dlerror()};
}

} // namespace ckptscope
