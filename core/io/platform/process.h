#pragma once

#include <stop_token>
#include <string>
#include <vector>

namespace ckptscope {

struct ProcessResult {
    /// 128 plus the signal, if one ended it.
    int exitCode = 0;
    /// The end of what it printed, on either stream.
    std::string output;
};

/// Runs a program from the PATH, with no shell and no input. A stop kills it and its children, and throws Cancelled.
ProcessResult runProcess(const std::vector<std::string>& arguments, const std::string& folder,
                         const std::stop_token& stop);

} // namespace ckptscope
