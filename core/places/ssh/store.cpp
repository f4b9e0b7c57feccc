// A host's files, through SFTP.

#include "core/places/store.h"

#include "core/io/crc.h"
#include "core/io/limits.h"
#include "core/io/parallel.h"
#include "core/io/platform/local_folder.h"
#include "core/io/recent_cache.h"
#include "core/places/ssh/host.h"

#include <cerrno>
#include <cstring>
#include <deque>

namespace ckptscope {
namespace ssh {
namespace {

using SessionPtr = std::shared_ptr<Session>;

enum class StatusCode : uint32_t { EndOfFile = 1, NoSuchFile = 2, PermissionDenied = 3 };

struct Attributes {
    static constexpr uint32_t typeBits = 0170000;
    static constexpr uint32_t folder = 0040000;
    static constexpr uint32_t regular = 0100000;
    static constexpr uint32_t link = 0120000;

    uint32_t type = 0;
    int64_t size = 0;
    uint32_t changed = 0;

    explicit Attributes(Packet& packet)
    {
        const uint32_t has = packet.number32();
        size = (has & 1) != 0 ? static_cast<int64_t>(packet.number64() & INT64_MAX) : 0;
        if ((has & 2) != 0) {
            packet.number64(); // the owner and the group
        }
        type = (has & 4) != 0 ? packet.number32() & typeBits : 0;
        changed = (has & 8) != 0 ? static_cast<uint32_t>(packet.number64()) : 0; // after the time of access
        for (uint64_t texts = (has >> 31) != 0 ? uint64_t{2} * packet.number32() : 0; texts > 0; --texts) {
            packet.text();
        }
    }

    /// To open a pipe would stall the server.
    RemoteEntry entry(std::string name) const
    {
        return {std::move(name),
                type == folder    ? EntryKind::Folder
                : type == regular ? EntryKind::File
                                  : EntryKind::Absent,
                size, std::to_string(changed)};
    }
};

/// Throws unless the reply is of this type. Only an absent or a forbidden file is an Error.
Packet required(Packet reply, Message type, const std::string& place, const std::string& action)
{
    if (reply.type() == type) {
        return reply;
    }
    const auto code = static_cast<StatusCode>(reply.number32());
    if (code == StatusCode::NoSuchFile || code == StatusCode::PermissionDenied) {
        throw systemError(place, action, code == StatusCode::NoSuchFile ? ENOENT : EACCES);
    }
    throw RemoteFailure(place, "the host failed to " + action, "Check the file on the host, and try again");
}

bool hasStatus(const Packet& reply, StatusCode code)
{
    return reply.type() == Message::Status && static_cast<StatusCode>(Packet(reply).number32()) == code;
}

bool isEnd(const Packet& reply)
{
    return hasStatus(reply, StatusCode::EndOfFile);
}

bool isDenial(const Packet& reply)
{
    return hasStatus(reply, StatusCode::PermissionDenied);
}

/// An open file or folder on one connection.
class Handle {
public:
    Handle(SessionPtr session, Message opening, const std::string& fields, const std::string& place)
        : m_session(std::move(session))
    {
        auto reply = m_session->ask(opening, fields);
        m_field = field(
            required(m_session->await(reply), Message::Handle, place, opening == Message::Open ? "open it" : "list it")
                .text());
    }
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() { ask(Message::Close); }

    std::future<Packet> ask(Message type, const std::string& fields = {}) const
    {
        return m_session->ask(type, m_field + fields);
    }

private:
    SessionPtr m_session;
    std::string m_field;
};

class SftpFile {
public:
    SftpFile(Host& host, const RemotePlace& place, RemoteEntry entry)
        : m_host(host), m_path("/" + place.path), m_place(place.text()), m_entry(std::move(entry))
    {
    }
    SftpFile(const SftpFile&) = delete;
    SftpFile& operator=(const SftpFile&) = delete;
    ~SftpFile() { openFiles().forget(this); }

    void read(int64_t offset, std::span<std::byte> out)
    {
        // Each part is checked by itself, so that a lost connection costs no more than one.
        constexpr int64_t partBytes = int64_t{1} << 22;
        for (int64_t done = 0; done < std::ssize(out); done += partBytes) {
            const std::span part = out.subspan(done, std::min(partBytes, std::ssize(out) - done));
            m_host.with(m_place, [&](const SessionPtr& session) { readPart(session, offset + done, part); });
            m_host.noteRead(std::ssize(part));
        }
    }

private:
    struct Handles {
        std::mutex mutex;
        std::map<const Session*, Handle> bySession;
    };

    /// A server often allows 1,024 open files.
    static RecentCache<Handles>& openFiles()
    {
        static auto* const files = new RecentCache<Handles>(600);
        return *files;
    }

    void readPart(const SessionPtr& session, int64_t offset, std::span<std::byte> out)
    {
        constexpr size_t requestBytes = 1 << 16;
        constexpr uint32_t forReading = 1;
        const auto handles = openFiles().get(this, [] { return std::make_shared<Handles>(); });
        std::unique_lock lock(handles->mutex);
        const Handle& handle = handles->bySession
                                   .try_emplace(session.get(), session, Message::Open,
                                                field(m_path) + field32(forReading) + field32(0), m_place)
                                   .first->second;
        lock.unlock();

        std::vector<std::span<std::byte>> wanted;
        for (size_t at = 0; at < out.size(); at += requestBytes) {
            wanted.push_back(out.subspan(at, std::min(requestBytes, out.size() - at)));
        }
        while (!wanted.empty()) { // a server may send less than is asked for
            std::vector<std::future<Packet>> replies;
            for (const std::span<std::byte> range : wanted) {
                replies.push_back(
                    handle.ask(Message::Read, field64(offset + (range.data() - out.data())) + field32(range.size())));
            }
            // After the reads, because torch.save overwrites in place.
            auto status = handle.ask(Message::StatHandle);
            for (size_t index = 0; index < wanted.size(); ++index) {
                wanted[index] = wanted[index].subspan(copyData(session->await(replies[index]), wanted[index]));
            }
            std::erase_if(wanted, [](std::span<std::byte> rest) { return rest.empty(); });
            Packet attributes = required(session->await(status), Message::Attributes, m_place, "read it");
            if (const RemoteEntry now = Attributes(attributes).entry({});
                now.size != m_entry.size || now.version != m_entry.version) {
                throw changedWhileRead(m_place);
            }
        }
    }

    size_t copyData(Packet reply, std::span<std::byte> out) const
    {
        if (isEnd(reply)) {
            throw changedWhileRead(m_place);
        }
        Packet data = required(std::move(reply), Message::Data, m_place, "read it");
        const std::string_view bytes = data.text();
        if (bytes.empty() || bytes.size() > out.size()) {
            throw Disconnected("the server sent a malformed reply");
        }
        std::memcpy(out.data(), bytes.data(), bytes.size());
        return bytes.size();
    }

    Host& m_host;
    std::string m_path;
    std::string m_place;
    RemoteEntry m_entry;
};

class SftpStore : public Store {
public:
    explicit SftpStore(const RemotePlace& place) : m_host(Host::named(place.store)), m_place(place) {}

    /// Without "~" and "..". Links after the last of those stay, as they do for a local path.
    std::string plainPath() const
    {
        const std::string path = "/" + m_place.path + "/";
        const size_t up = path.rfind("/../");
        const bool isFromHome = path.starts_with("/~/");
        if (up == std::string::npos && !isFromHome) {
            return m_place.path;
        }
        const size_t end = up == std::string::npos ? 2 : up + 3;
        const std::string asked = isFromHome ? "." + path.substr(2, end - 2) : path.substr(0, end);
        return joinedPath(joinedPath({}, realPathOf(asked)), path.substr(end));
    }

    std::vector<RemoteEntry> list(const std::string& path) const override
    {
        return m_host.with(m_place.at(path).text(), [&](const SessionPtr& session) { return listOn(session, path); });
    }

    std::optional<RemoteEntry> find(const std::string& path) const override
    {
        return m_host.with(m_place.at(path).text(), [&](const SessionPtr& session) {
            auto reply = session->ask(Message::Stat, field("/" + path));
            Packet answer = session->await(reply);
            // Whether it exists at all is then for the listing to say.
            return isDenial(answer) ? std::nullopt : std::optional(entryOf(std::move(answer), path));
        });
    }

    RangeReader open(const std::string& path, const RemoteEntry& entry) const override
    {
        return [file = std::make_shared<SftpFile>(m_host, m_place.at(path), entry)](
                   int64_t offset, std::span<std::byte> out) { file->read(offset, out); };
    }

    /// SFTP tells no inode, and times only to the second. Links and copies often leave both size and time as they were.
    std::string markOf(const std::string& path, const RemoteEntry& entry) const override
    {
        constexpr int64_t samples = 16;
        const int64_t stride = entry.size / samples;
        const int64_t length = std::min<int64_t>(stride, 256);
        const RangeReader read = open(path, entry);
        std::vector<std::byte> bytes(samples * length);
        parallelFor(samples, samples, [&](size_t index, unsigned /*thread*/) {
            const auto nth = static_cast<int64_t>(index);
            read((nth + 1) * stride - length, std::span(bytes).subspan(nth * length, length));
        });
        return realPathOf("/" + path) + " " + std::to_string(crc32Of(bytes));
    }

private:
    std::string realPathOf(const std::string& path) const
    {
        return m_host.with(m_place.text(), [&](const SessionPtr& session) {
            auto reply = session->ask(Message::RealPath, field(path));
            Packet names = required(session->await(reply), Message::Names, m_place.text(), "open it");
            names.number32();
            return std::string(names.text());
        });
    }

    RemoteEntry entryOf(Packet reply, const std::string& path) const
    {
        try {
            Packet attributes = required(std::move(reply), Message::Attributes, m_place.at(path).text(), "open it");
            return Attributes(attributes).entry({});
        } catch (const Error& error) {
            return {.refusal = error};
        }
    }

    std::vector<RemoteEntry> listOn(const SessionPtr& session, const std::string& path) const
    {
        constexpr size_t pagesInFlight = 32; // of 100 names each
        constexpr int64_t mostNames = limits::listingPages * 1000;
        const std::string place = m_place.at(path).text();
        const Handle folder(session, Message::OpenFolder, field("/" + path), place);
        std::vector<RemoteEntry> entries;
        std::vector<std::pair<std::string, std::future<Packet>>> links;
        std::deque<std::future<Packet>> pages;
        for (int64_t seen = 0;; pages.pop_front()) {
            while (pages.size() < pagesInFlight) {
                pages.push_back(folder.ask(Message::ReadFolder));
            }
            Packet page = session->await(pages.front());
            if (isEnd(page)) {
                break;
            }
            page = required(std::move(page), Message::Names, place, "list it");
            const uint32_t count = page.number32();
            seen += std::max(count, 1U);
            if (seen > mostNames) {
                throw RemoteFailure(place, "its listing has no end", "Open a folder or a file below it");
            }
            for (uint32_t index = 0; index < count; ++index) {
                const std::string name(page.text());
                page.text(); // as `ls -l` would show it
                if (const Attributes attributes(page); attributes.type == Attributes::link || attributes.type == 0) {
                    links.emplace_back(name, session->ask(Message::Stat, field("/" + joinedPath(path, name))));
                } else {
                    entries.push_back(attributes.entry(name));
                }
            }
        }
        for (auto& [name, reply] : links) {
            const Packet answer = session->await(reply);
            RemoteEntry& entry = entries.emplace_back(entryOf(answer, joinedPath(path, name)));
            entry.name = name;
            entry.kind = isDenial(answer) ? kindOfClosedLink(name) : entry.kind;
        }
        if (entries.empty()) { // not even ".": the server leaves out what it may not look at
            auto inside = session->ask(Message::Stat, field("/" + path + "/."));
            required(session->await(inside), Message::Attributes, place, "list it");
        }
        return entries;
    }

    Host& m_host;
    RemotePlace m_place;
};

} // namespace
} // namespace ssh

Location locateOverSsh(const RemotePlace& place)
{
    const auto store = std::make_shared<ssh::SftpStore>(place);
    return locateIn(store, place.at(store->plainPath()));
}

} // namespace ckptscope
