#include "core/io/platform/spawn.h"

#include "core/io/error.h"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ckptscope {
namespace {

std::vector<char*> nullEnded(const std::vector<std::string>& texts)
{
    std::vector<char*> pointers;
    for (const std::string& text : texts) {
        pointers.push_back(const_cast<char*>(text.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> environmentWith(const std::vector<std::string>& settings)
{
    std::vector<std::string> all = settings;
    for (char** each = environ; *each != nullptr; ++each) {
        const std::string_view own = *each;
        const auto replacesIt = [own](const std::string& setting) {
            return setting.starts_with(own.substr(0, own.find('=') + 1));
        };
        if (std::ranges::none_of(settings, replacesIt)) {
            all.emplace_back(own);
        }
    }
    return all;
}

} // namespace

pid_t spawn(const std::vector<std::string>& arguments, const SpawnOptions& options)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (options.input >= 0) {
        posix_spawn_file_actions_adddup2(&actions, options.input, STDIN_FILENO);
    } else {
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    }
    posix_spawn_file_actions_adddup2(&actions, options.output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, options.errors, STDERR_FILENO);
    if (options.channel >= 0) {
        posix_spawn_file_actions_adddup2(&actions, options.channel, STDERR_FILENO + 1);
    }
    std::vector<std::string> command;
    if (!options.folder.empty()) {
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 29
        posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
#else
        command = {"/bin/sh", "-c", R"(cd -- "$0" && exec "$@")", options.folder};
#endif
    }
    command.insert(command.end(), arguments.begin(), arguments.end());
    // None of the signals that we block.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, (options.hasOwnGroup ? POSIX_SPAWN_SETPGROUP : 0) | POSIX_SPAWN_SETSIGMASK);

    pid_t child = 0;
    const int failure = posix_spawnp(&child, command[0].c_str(), &actions, &attributes, nullEnded(command).data(),
                                     nullEnded(environmentWith(options.environment)).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        throw systemError(arguments[0], "run it", failure);
    }
    return child;
}

#ifdef __linux__
bool makePipe(std::array<int, 2>& ends)
{
    return pipe2(ends.data(), O_CLOEXEC) == 0;
}

bool makeSockets(std::array<int, 2>& ends)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
}
#else
static bool keepFromChildren(const std::array<int, 2>& ends)
{
    return std::ranges::all_of(ends, [](int end) { return fcntl(end, F_SETFD, FD_CLOEXEC) == 0; });
}

bool makePipe(std::array<int, 2>& ends)
{
    return pipe(ends.data()) == 0 && keepFromChildren(ends);
}

bool makeSockets(std::array<int, 2>& ends)
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 && keepFromChildren(ends);
}
#endif

int exitCodeOf(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

} // namespace ckptscope
