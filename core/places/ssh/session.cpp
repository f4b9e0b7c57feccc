#include "core/places/ssh/session.h"

#include "core/io/platform/system.h"
#include "core/io/stopping.h"

namespace ckptscope::ssh {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds stopCheck(50);

std::string framed(Message type, const std::string& fields)
{
    return field(static_cast<char>(type) + fields);
}

} // namespace

std::string field(std::string_view text)
{
    return field32(text.size()).append(text);
}

std::string field32(uint32_t number)
{
    return field64(number).substr(4);
}

std::string field64(uint64_t number)
{
    std::string bytes(8, '\0');
    for (size_t index = bytes.size(); index-- > 0; number >>= 8) {
        bytes[index] = static_cast<char>(number);
    }
    return bytes;
}

uint64_t Packet::number(size_t bytes)
{
    uint64_t value = 0;
    for (const char byte : take(bytes)) {
        value = value << 8 | static_cast<uint8_t>(byte);
    }
    return value;
}

std::string_view Packet::take(size_t count)
{
    if (count > m_bytes.size() - m_next) {
        throw Disconnected("the server sent a malformed reply");
    }
    m_next += count;
    return std::string_view(m_bytes).substr(m_next - count, count);
}

Session::Session(std::string host, bool mayPrompt)
    : m_host(std::move(host)),
      m_process(start(m_host,
                      mayPrompt ? std::vector<std::string>{"-s"} : std::vector<std::string>{"-s", "-oBatchMode=yes"},
                      "sftp"))
{
    constexpr uint32_t version = 3;
    m_process->send(framed(Message::Init, field32(version)));
    try {
        // With no limit on the time, since the user may be looking for a second factor.
        const std::optional<Packet> greeting = receivePacket();
        if (!greeting) {
            m_process->exitCode();
            throw failureOf(m_host, m_process->errors());
        }
        if (greeting->type() != Message::Version) {
            throw Disconnected("no greeting");
        }
    } catch (const Disconnected&) {
        throw RemoteFailure("ssh://" + m_host, "the host's shell prints text before SFTP starts",
                            "Make its start-up files quiet unless the shell is interactive");
    }
    m_receiver = std::jthread([this] { dispatch(); });
}

Session::~Session()
{
    m_process->hangUp();
}

std::future<Packet> Session::ask(Message type, const std::string& fields)
{
    std::unique_lock lock(m_mutex);
    if (m_promised.empty()) {
        m_lastHeard = Clock::now();
    }
    const uint32_t id = m_nextId++;
    std::future<Packet> reply = m_promised[id].get_future();
    if (!m_isAlive) {
        m_promised.clear();
    }
    lock.unlock();
    const std::scoped_lock sending(m_sending);
    m_process->send(framed(type, field32(id) + fields));
    return reply;
}

Packet Session::await(std::future<Packet>& reply)
{
    while (reply.wait_for(stopCheck) != std::future_status::ready) {
        throwIfStopped();
        // Longer than for a web server, since a cluster's disks may stall, and a new login may ask the user again.
        if (Clock::now() - m_lastHeard.load() > 3 * networkPatience()) {
            m_isAlive = false;
            m_process->hangUp();
            throw Disconnected("the host did not answer in time");
        }
    }
    try {
        return reply.get();
    } catch (const std::future_error&) {
        throw Disconnected("the connection was lost");
    }
}

size_t Session::waiting()
{
    const std::scoped_lock lock(m_mutex);
    return m_promised.size();
}

bool Session::receive(std::span<char> out)
{
    constexpr std::chrono::seconds idle(10);
    while (!out.empty()) {
        throwIfStopped();
        if (const auto count = m_process->receive(out, currentStop().stop_possible() ? stopCheck : idle)) {
            if (count == 0) {
                return false;
            }
            out = out.subspan(*count);
            m_lastHeard = Clock::now();
        }
    }
    return true;
}

std::optional<Packet> Session::receivePacket()
{
    constexpr uint32_t longest = 1 << 22;
    std::string bytes(5, '\0');
    if (!receive(std::span(bytes).subspan(1))) {
        return std::nullopt;
    }
    const uint32_t length = Packet(bytes).number32();
    if (length == 0 || length > longest) {
        throw Disconnected("the server sent a malformed reply");
    }
    bytes.resize(length);
    return receive(bytes) ? std::optional(Packet(std::move(bytes))) : std::nullopt;
}

void Session::dispatch()
{
    blockSignalsInThisThread();
    try {
        while (std::optional<Packet> packet = receivePacket()) {
            const uint32_t id = packet->number32();
            const std::scoped_lock lock(m_mutex);
            if (const auto promised = m_promised.extract(id)) {
                promised.mapped().set_value(std::move(*packet));
            }
        }
    } catch (const Disconnected&) {
        m_process->hangUp();
    }
    const std::scoped_lock lock(m_mutex);
    m_isAlive = false;
    m_promised.clear(); // which wakes whoever waits
}

} // namespace ckptscope::ssh
