#include "core/io/platform/process.h"

#include "core/io/error.h"
#include "core/io/platform/descriptor.h"
#include "core/io/platform/spawn.h"

#include <array>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace ckptscope {
namespace {

constexpr size_t mostOutput = size_t{1} << 16;
constexpr int pollMilliseconds = 50;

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
    if (!makePipe(ends)) {
        throw systemError(arguments[0], "run it", errno);
    }
    const Descriptor reading(ends[0]);
    const Descriptor writing(ends[1]);
    const pid_t child = spawn(arguments, {.output = writing.get(), .errors = writing.get(), .folder = folder});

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
    result.exitCode = exitCodeOf(status);
    return result;
}

struct Conversation::State {
    State(int pipeEnd, int socketEnd) : printed(pipeEnd), channel(socketEnd) {}

    Descriptor printed;
    Descriptor channel;
    pid_t child = 0;
    bool hasEnded = false;
    ProcessResult result{};
};

Conversation::Conversation(const std::vector<std::string>& arguments, const std::string& folder)
{
    std::array<int, 2> pipeEnds{};
    std::array<int, 2> socketEnds{};
    // A socket, because writing to one whose reader has died can be kept from raising SIGPIPE.
    if (!makePipe(pipeEnds) || !makeSockets(socketEnds)) {
        throw systemError(arguments[0], "run it", errno);
    }
    m_state = std::make_unique<State>(pipeEnds[0], socketEnds[0]);
    const Descriptor printing(pipeEnds[1]);
    const Descriptor answering(socketEnds[1]);
    m_state->child = spawn(
        arguments, {.output = printing.get(), .errors = printing.get(), .channel = answering.get(), .folder = folder});
}

Conversation::~Conversation()
{
    kill(-m_state->child, SIGKILL);
    if (!m_state->hasEnded) {
        waitpid(m_state->child, nullptr, 0);
    }
}

std::optional<std::string> Conversation::ask(const std::string& line, const std::stop_token& stop)
{
    State& state = *m_state;
    const std::string question = line + '\n';
    std::string_view unsent = question;
    std::string answer;
    while (!answer.ends_with('\n')) {
        if (stop.stop_requested()) {
            throw Cancelled();
        }
        std::array<pollfd, 2> waiting{{{state.channel.get(), static_cast<short>(unsent.empty() ? POLLIN : POLLOUT), 0},
                                       {state.printed.get(), POLLIN, 0}}};
        poll(waiting.data(), waiting.size(), pollMilliseconds);
        unsent.remove_prefix(
            std::max<ssize_t>(0, send(state.channel.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT)));
        std::array<char, 4096> buffer{};
        const ssize_t count = recv(state.channel.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
        answer.append(buffer.data(), std::max<ssize_t>(count, 0));
        if (int status = 0; count <= 0 && !state.hasEnded && waitpid(state.child, &status, WNOHANG) != 0) {
            state.hasEnded = true;
            state.result.exitCode = exitCodeOf(status);
        }
        while (readSome(state.printed, 0, state.result.output)) {
        }
        if (state.hasEnded) {
            return std::nullopt;
        }
    }
    return answer;
}

const ProcessResult& Conversation::result() const
{
    return m_state->result;
}

} // namespace ckptscope
