#pragma once

#include "core/io/crc.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckptscope {

/// Bytes and where in a file they go.
struct Blob {
    int64_t offset = 0;
    std::string bytes;
};

/// Places the members of an uncompressed zip before any is written, each at a multiple of 64 bytes
/// so that it can be mapped.
class ZipLayout {
public:
    /// Returns where the member's bytes go.
    int64_t add(std::string name, int64_t size);
    int64_t fileSize() const;
    /// Everything but the members' bytes, given their CRCs in the order they were added.
    std::vector<Blob> framing(std::span<const uint32_t> crcs) const;
    /// The part of that which stands before one member.
    Blob headerOf(size_t member, uint32_t crc) const;

private:
    struct Member {
        std::string name;
        int64_t size = 0;
        int64_t headerOffset = 0;
    };

    static std::string localHeader(const Member& member, uint32_t crc);
    static std::string centralRecord(const Member& member, uint32_t crc);
    std::string directory(std::span<const uint32_t> crcs) const;

    std::vector<Member> m_members;
    int64_t m_end = 0;
};

} // namespace ckptscope
