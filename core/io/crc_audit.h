#pragma once

#include "core/io/crc.h"
#include "core/io/zip_reader.h"

#include <map>
#include <mutex>
#include <set>

namespace ckptscope {

/// Checks uncompressed zip members against their CRCs, from the bytes that some work reads anyway and in any order.
class CrcAudit {
public:
    /// While it lives, the audit hears what this thread reads. Recipes lie between the work and the members, and are
    /// shared with other work, so the audit cannot be passed down.
    class Listening {
    public:
        explicit Listening(CrcAudit& audit);
        ~Listening();
        Listening(const Listening&) = delete;
        Listening& operator=(const Listening&) = delete;

    private:
        CrcAudit* m_previous;
    };

    /// For ZipReader: `bytes` were read from `member`, which is `entry` of `archive`.
    static void noteRead(const SourcePtr& archive, const ZipEntry& entry, const SourcePtr& member, int64_t offset,
                         std::span<const std::byte> bytes);

    /// Reads the little that was skipped, such as padding, and names the files with a member that does not match. A
    /// member that was mostly left unread is not checked.
    std::set<std::string> damagedFiles();
    /// Those of them that are known by now. It reads nothing.
    std::set<std::string> damagedSoFar();

private:
    struct Tally {
        /// Keeps the address in the tally's key from being used again.
        SourcePtr archive;
        SourcePtr member;
        uint32_t expected = 0;
        CrcRuns runs{};
        /// Bytes that were read when there was no room for another run.
        int64_t forgotten = 0;
    };

    void addUncovered(Tally& tally, int64_t offset, std::span<const std::byte> bytes, uint32_t crc);
    static void fillGaps(Tally& tally);
    /// Returns whether all of the member has been seen.
    bool settle(const Tally& tally);

    std::mutex m_mutex;
    std::map<std::pair<const ByteSource*, int64_t>, Tally> m_tallies;
    int64_t m_runs = 0;
    std::set<std::string> m_damaged;
};

} // namespace ckptscope
