#include "core/io/platform/process.h"

#include "core/io/error.h"
#include "core/io/platform/descriptor.h"

#include <array>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

namespace ckptscope {
namespace {

constexpr size_t mostOutput = size_t{1} << 16;
constexpr int pollMilliseconds = 50;

pid_t spawn(const std::vector<std::string>& arguments, const std::string& folder, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!folder.empty()) {
        posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    }
    // A group of its own, so that one signal reaches its children; and none of the signals that we block.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    std::vector<char*> argv;
    for (const std::string& argument : arguments) {
        argv.push_back(const_cast<char*>(argument.c_str()));
    }
    argv.push_back(nullptr);
    pid_t child = 0;
    const int failure = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        throw systemError(arguments[0], "run it", failure);
    }
    return child;
}

/// Returns whether there was something to read.
bool readSome(const Descriptor& pipe, int milliseconds, std::string& output)
{
    pollfd waiting{pipe.get(), POLLIN, 0};
    std::array<char, 4096> buffer{};
    const ssize_t count = poll(&waiting, 1, milliseconds) > 0 ? read(pipe.get(), buffer.data(), buffer.size()) : 0;
    output.append(buffer.data(), std::max<ssize_t>(count, 0));
    output.erase(0, output.size() - std::min(output.size(), mostOutput));
    return count > 0;
}

} // namespace

ProcessResult runProcess(const std::vector<std::string>& arguments, const std::string& folder,
                         const std::stop_token& stop)
{
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw systemError(arguments[0], "run it", errno);
    }
    const Descriptor reading(ends[0]);
    const Descriptor writing(ends[1]);
    const pid_t child = spawn(arguments, folder, writing.get());

    ProcessResult result;
    int status = 0;
    // Not until the pipe closes: a child of its own may hold that open.
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (stop.stop_requested()) {
            kill(-child, SIGKILL);
            waitpid(child, &status, 0);
            throw Cancelled();
        }
        readSome(reading, pollMilliseconds, result.output);
    }
    kill(-child, SIGKILL);
    while (readSome(reading, 0, result.output)) {
    }
    result.exitCode = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return result;
}

} // namespace ckptscope
