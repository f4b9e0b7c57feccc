#pragma once

#include <memory>
#include <optional>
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

/// A program that is started as by runProcess, and answers each line that it reads from its descriptor 3 with a line
/// there. It and its children are killed when this ends.
class Conversation {
public:
    Conversation(const std::vector<std::string>& arguments, const std::string& folder);
    Conversation(const Conversation&) = delete;
    Conversation& operator=(const Conversation&) = delete;
    ~Conversation();

    /// Unset if the program has ended instead. Throws Cancelled on a stop.
    std::optional<std::string> ask(const std::string& line, const std::stop_token& stop);
    /// What it has printed, and its exit code once it has ended.
    const ProcessResult& result() const;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace ckptscope
