#pragma once

#include "core/io/file_source.h"
#include "core/io/lazy.h"
#include "core/places/store.h"

#include <mutex>

namespace ckptscope {

/// A file in a Store. Readers of metadata take a few bytes at a time, so small reads fetch more, and that is kept.
class RemoteFile : public FileSource {
public:
    RemoteFile(std::string name, const RemoteEntry& entry, RangeReader reader, std::function<std::string()> findMark);

    const std::string& name() const override { return m_name; }
    int64_t size() const override { return m_size; }
    std::string version() const override;
    RequestCost cost() const override { return {.worthBytes = 1 << 20, .longestBytes = 1 << 24, .ahead = inFlight}; }
    void fetch(int64_t offset, std::span<std::byte> out) const override;
    void readUnplanned(int64_t offset, std::span<std::byte> out) const override;

    /// These fetch what opening it will read, unless they have already.
    void loadHead(int64_t length = headLength) const;
    void loadTail(int64_t length = headLength / 2) const;

    /// Most headers and pickles fit into this, and most zip directories into half of it.
    static constexpr int64_t headLength = int64_t{1} << 16;
    static constexpr unsigned inFlight = 64;

private:
    using Segment = std::shared_ptr<const std::string>;

    /// The last that starts at or before `offset`; null if there is none.
    std::pair<int64_t, Segment> segmentBefore(int64_t offset) const;
    /// Returns how many bytes, from the front, were there.
    int64_t copyKept(int64_t offset, std::span<std::byte> out) const;
    Segment load(int64_t offset, int64_t length) const;
    bool mayBeZip() const;

    std::string m_name;
    int64_t m_size;
    std::string m_version;
    Lazy<std::string> m_mark;
    RangeReader m_reader;
    mutable std::mutex m_mutex;
    mutable std::map<int64_t, std::weak_ptr<const std::string>> m_segments;
};

} // namespace ckptscope
