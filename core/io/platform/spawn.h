#pragma once

#include <array>
#include <string>
#include <vector>

#include <sys/types.h>

namespace ckptscope {

struct SpawnOptions {
    /// Descriptors. Without an input it reads nothing, and the channel becomes its descriptor 3.
    int input = -1;
    int output = -1;
    int errors = -1;
    int channel = -1;
    std::string folder{};
    /// Each is NAME=VALUE, and takes the place of ours.
    std::vector<std::string> environment{};
    /// Then one signal reaches its children too, but it cannot ask questions on the terminal.
    bool hasOwnGroup = true;
};

/// Starts a program from the PATH, with no shell.
pid_t spawn(const std::vector<std::string>& arguments, const SpawnOptions& options);
/// Of what waitpid gave: 128 plus the signal, if one ended it.
int exitCodeOf(int status);

/// As pipe and socketpair, with ends that no child inherits.
bool makePipe(std::array<int, 2>& ends);
bool makeSockets(std::array<int, 2>& ends);

} // namespace ckptscope
