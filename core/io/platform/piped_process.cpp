#include "core/io/platform/piped_process.h"

#include "core/io/error.h"
#include "core/io/platform/spawn.h"
#include "core/io/stopping.h"

#include <array>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace ckptscope {

PipedProcess::PipedProcess(const std::vector<std::string>& arguments, const std::vector<std::string>& settings)
{
    std::array<int, 2> sockets{-1, -1};
    std::array<int, 2> pipeEnds{-1, -1};
    // A socket, because writing to one whose reader has died can be kept from raising SIGPIPE.
    const bool isMade = makeSockets(sockets) && makePipe(pipeEnds);
    m_socket = Descriptor(sockets[0]);
    m_errorPipe = Descriptor(pipeEnds[0]);
    const Descriptor theirs(sockets[1]);
    const Descriptor theirErrors(pipeEnds[1]);
    if (!isMade || fcntl(m_errorPipe.get(), F_SETFL, O_NONBLOCK) != 0) {
        throw systemError(arguments[0], "run it", errno);
    }
    m_child = spawn(arguments, {.input = theirs.get(),
                                .output = theirs.get(),
                                .errors = theirErrors.get(),
                                .environment = settings,
                                .hasOwnGroup = false});
}

PipedProcess::~PipedProcess()
{
    if (!m_exitCode) {
        hangUp();
        kill(m_child, SIGTERM); // not SIGKILL, so that ssh turns the terminal's echo on again
        waitpid(m_child, nullptr, 0);
    }
}

void PipedProcess::send(std::string_view bytes) const
{
    while (!bytes.empty()) {
        const ssize_t count = ::send(m_socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) {
            return;
        }
        bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
}

void PipedProcess::closeInput() const
{
    shutdown(m_socket.get(), SHUT_WR);
}

void PipedProcess::hangUp() const
{
    shutdown(m_socket.get(), SHUT_RDWR);
}

std::optional<size_t> PipedProcess::receive(std::span<char> out, std::chrono::milliseconds patience)
{
    ssize_t count = recv(m_socket.get(), out.data(), out.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) {
        std::array<pollfd, 2> waiting{{{m_socket.get(), POLLIN, 0}, {m_errorPipe.get(), POLLIN, 0}}};
        if (poll(waiting.data(), waiting.size(), static_cast<int>(patience.count())) > 0 && waiting[1].revents != 0) {
            collectErrors();
        }
        count = recv(m_socket.get(), out.data(), out.size(), MSG_DONTWAIT);
    }
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        return std::nullopt;
    }
    while (count <= 0 && collectErrors()) {
    }
    return std::max<ssize_t>(count, 0);
}

bool PipedProcess::collectErrors()
{
    constexpr size_t mostKept = size_t{1} << 16;
    std::array<char, 4096> buffer{};
    const ssize_t count = m_errorPipe.valid() ? read(m_errorPipe.get(), buffer.data(), buffer.size()) : -1;
    if (count == 0) {
        m_errorPipe = Descriptor();
    }
    m_errors.append(buffer.data(), std::max<ssize_t>(count, 0));
    m_errors.erase(0, m_errors.size() - std::min(m_errors.size(), mostKept));
    return count > 0;
}

int PipedProcess::exitCode()
{
    for (int status = 0; !m_exitCode;) {
        if (waitpid(m_child, &status, WNOHANG) != 0) {
            m_exitCode = exitCodeOf(status);
        } else {
            sleepUnlessStopped(std::chrono::milliseconds(2));
        }
        while (collectErrors()) {
        }
    }
    return *m_exitCode;
}

Captured runCapturing(const std::vector<std::string>& arguments, std::string_view input)
{
    PipedProcess process(arguments);
    process.send(input);
    process.closeInput();
    Captured captured;
    std::array<char, 4096> buffer{};
    for (std::optional<size_t> count; count != 0; captured.output.append(buffer.data(), count.value_or(0))) {
        throwIfStopped();
        count = process.receive(buffer, std::chrono::milliseconds(50));
    }
    captured.exitCode = process.exitCode();
    captured.errors = process.errors();
    return captured;
}

} // namespace ckptscope
