#pragma once

#include "core/places/ssh/client.h"

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <thread>

/// Version 3 of SFTP, which every OpenSSH server has. Many requests are in flight at once.
namespace ckptscope::ssh {

enum class Message : uint8_t {
    Init = 1,
    Version = 2,
    Open = 3,
    Close = 4,
    Read = 5,
    StatHandle = 8,
    OpenFolder = 11,
    ReadFolder = 12,
    RealPath = 16,
    Stat = 17,
    Status = 101,
    Handle = 102,
    Data = 103,
    Names = 104,
    Attributes = 105,
};

/// The connection has ended, and another may do better.
class Disconnected : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The fields of a request, as SFTP spells them.
std::string field(std::string_view text);
std::string field32(uint32_t number);
std::string field64(uint64_t number);

/// A reply, whose fields are taken in turn. One that is too short throws Disconnected.
class Packet {
public:
    explicit Packet(std::string bytes) : m_bytes(std::move(bytes)) {}

    Message type() const { return static_cast<Message>(m_bytes[0]); }
    uint32_t number32() { return static_cast<uint32_t>(number(4)); }
    uint64_t number64() { return number(8); }
    std::string_view text() { return take(number32()); }

private:
    uint64_t number(size_t bytes);
    std::string_view take(size_t count);

    std::string m_bytes;
    size_t m_next = 1;
};

class Session {
public:
    /// Returns once the user is logged in. Throws a RemoteFailure, or Cancelled.
    Session(std::string host, bool mayPrompt);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// The server takes requests in the order in which they are sent.
    std::future<Packet> ask(Message type, const std::string& fields);
    /// Throws Disconnected, also if the server is silent for too long, or Cancelled.
    Packet await(std::future<Packet>& reply);

    bool isAlive() const { return m_isAlive; }
    size_t waiting();

private:
    /// False at the end of the stream.
    bool receive(std::span<char> out);
    std::optional<Packet> receivePacket();
    void dispatch();

    std::string m_host;
    std::unique_ptr<PipedProcess> m_process;
    std::mutex m_sending;
    std::mutex m_mutex;
    uint32_t m_nextId = 0;
    std::map<uint32_t, std::promise<Packet>> m_promised;
    std::atomic<bool> m_isAlive = true;
    std::atomic<std::chrono::steady_clock::time_point> m_lastHeard;
    std::jthread m_receiver;
};

} // namespace ckptscope::ssh
