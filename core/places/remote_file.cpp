#include "core/places/remote_file.h"

#include "core/io/recently_read.h"

#include <algorithm>
#include <cstring>

namespace ckptscope {

RemoteFile::RemoteFile(std::string name, const RemoteEntry& entry, RangeReader reader,
                       std::function<std::string()> findMark)
    : m_name(std::move(name)),
      m_size(entry.size),
      m_version(entry.version.empty() ? "" : std::to_string(entry.size) + " " + entry.version),
      m_mark(std::move(findMark)),
      m_reader(std::move(reader))
{
}

std::string RemoteFile::version() const
{
    return m_mark.get().empty() ? m_version : m_version + "." + m_mark.get();
}

void RemoteFile::fetch(int64_t offset, std::span<std::byte> out) const
{
    if (const int64_t kept = copyKept(offset, out); kept < std::ssize(out)) {
        m_reader(offset + kept, out.subspan(kept));
    }
}

void RemoteFile::readUnplanned(int64_t offset, std::span<std::byte> out) const
{
    constexpr int64_t leastLength = int64_t{1} << 10;
    constexpr int64_t mostAhead = int64_t{1} << 23;
    if (offset == 0 && std::ssize(out) <= headLength) {
        loadHead();
    } else if (offset >= m_size - headLength / 2 && mayBeZip()) {
        loadTail();
    }
    const int64_t kept = copyKept(offset, out);
    offset += kept;
    out = out.subspan(kept);
    if (std::ssize(out) > headLength) {
        return m_reader(offset, out);
    }
    if (!out.empty()) {
        // A long pickle is read front to back, and each request then takes more than the last.
        const auto [start, before] = segmentBefore(offset);
        const bool follows = before && start + std::ssize(*before) == offset && std::ssize(out) > headLength / 16;
        const int64_t ahead = follows ? std::min(4 * std::ssize(*before), mostAhead) : leastLength;
        std::memcpy(out.data(), load(offset, std::max(std::ssize(out), ahead))->data(), out.size());
    }
}

void RemoteFile::loadHead(int64_t length) const
{
    constexpr int64_t mostText = int64_t{1} << 22;
    const bool isReadWhole = m_size <= length + length / 2 || (m_size <= mostText && m_name.ends_with(".json"));
    if (m_size > 0 && !segmentBefore(0).second) {
        load(0, isReadWhole ? m_size : length);
    }
}

void RemoteFile::loadTail(int64_t length) const
{
    if (std::byte last{}; m_size > 3 * length && mayBeZip() && copyKept(m_size - 1, {&last, 1}) == 0) {
        load(m_size - length, length);
    }
}

bool RemoteFile::mayBeZip() const
{
    return !m_name.ends_with(".safetensors") && !m_name.ends_with(".json") && !m_name.ends_with(".metadata");
}

std::pair<int64_t, RemoteFile::Segment> RemoteFile::segmentBefore(int64_t offset) const
{
    const std::scoped_lock lock(m_mutex);
    for (auto after = m_segments.upper_bound(offset); after != m_segments.begin();) {
        const auto& [start, kept] = *std::prev(after);
        if (Segment segment = kept.lock()) {
            return {start, std::move(segment)};
        }
        m_segments.erase(std::prev(after));
    }
    return {};
}

int64_t RemoteFile::copyKept(int64_t offset, std::span<std::byte> out) const
{
    int64_t done = 0;
    while (done < std::ssize(out)) {
        const auto [start, segment] = segmentBefore(offset + done);
        const int64_t count = segment ? std::min(start + std::ssize(*segment) - offset, std::ssize(out)) - done : 0;
        if (count <= 0) {
            break;
        }
        std::memcpy(&out[done], segment->data() + (offset + done - start), count);
        done += count;
    }
    return done;
}

RemoteFile::Segment RemoteFile::load(int64_t offset, int64_t length) const
{
    const auto bytes = std::make_shared<std::string>(std::min(length, m_size - offset), '\0');
    m_reader(offset, std::as_writable_bytes(std::span(*bytes)));
    keepForAWhile(bytes, std::ssize(*bytes));
    const std::scoped_lock lock(m_mutex);
    m_segments[offset] = bytes;
    return bytes;
}

} // namespace ckptscope
