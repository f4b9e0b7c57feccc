#pragma once

#include <cstdint>
#include <map>
#include <span>

namespace ckptscope {

uint32_t crc32Of(std::span<const std::byte> bytes);
/// The CRC-32 of two ranges one after the other.
uint32_t combineCrc32(uint32_t first, uint32_t second, int64_t secondLength);

/// The CRC-32 of bytes that come in pieces, in any order. Pieces that touch become one run.
class CrcRuns {
public:
    struct Gap {
        int64_t start = 0;
        /// The largest number, if no run follows.
        int64_t end = 0;
    };

    /// The piece must overlap no other.
    void add(int64_t offset, int64_t length, uint32_t crc);

    /// Whether such a piece would join a run.
    bool touches(int64_t offset, int64_t length) const;
    /// The first bytes from `offset` on that no piece has covered.
    Gap gapFrom(int64_t offset) const;
    int64_t runCount() const { return std::ssize(m_runs); }
    int64_t coveredBytes() const { return m_covered; }
    /// Of the bytes up to the first gap.
    uint32_t crc() const;

private:
    struct Run {
        int64_t length = 0;
        uint32_t crc = 0;
    };

    /// By offset.
    std::map<int64_t, Run> m_runs;
    int64_t m_covered = 0;
};

} // namespace ckptscope
