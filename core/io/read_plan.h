#pragma once

#include "core/io/file_source.h"
#include "core/io/memory_claim.h"

#include <unordered_map>
#include <vector>

namespace ckptscope {

/// Collects the reads that some steps of work will make, and turns them into a few large ones.
class ReadPlan {
public:
    /// Bytes of a file that are fetched at once, and kept for the steps that need them.
    struct Run {
        const FileSource* file = nullptr;
        int64_t start = 0;
        int64_t end = 0;
        /// In order, and each once.
        std::vector<uint32_t> steps{};
        /// Kept in a temporary file, because memory is short and to fetch it again would cost more.
        bool isSpilled = false;

        int64_t length() const { return end - start; }
    };

    /// So much of runs is held, however much memory the steps take.
    static constexpr int64_t leastRoomBytes = int64_t{32} << 20;

    /// The reads that follow are those of the next step. While it runs, the work takes so much memory itself.
    void beginStep(int64_t ownBytes);
    void add(const FileSource& file, int64_t offset, int64_t length);

    size_t steps() const { return m_ownBytes.size(); }
    size_t needs() const { return m_needCount; }
    /// Of making each read by itself, in bytes that take as long.
    int64_t directCost() const;

    struct Schedule {
        /// In the order of their first steps. What none of them covers is better read directly.
        std::vector<Run> runs{};
        /// How much may be fetched ahead.
        int64_t aheadBytes = 0;
        /// How much may be kept of buffers whose runs are over.
        int64_t idleBytes = 0;
    };
    Schedule takeSchedule();

private:
    /// Reads of one step that lie close together.
    struct Need {
        int64_t start = 0;
        int64_t end = 0;
        int64_t bytes = 0;
        uint32_t reads = 0;
        uint32_t step = 0;
    };
    struct FileNeeds {
        const FileSource* file = nullptr;
        std::vector<Need> needs{};
        /// How many of them belong to the latest step.
        size_t inStep = 0;
    };

    int64_t widestBridgedGap() const;
    static std::vector<Run> cover(const FileNeeds& ofFile, int64_t widestGap, int64_t longest);
    static void dropNeedless(const FileNeeds& ofFile, std::vector<Run>& runs);
    Schedule fittedIntoMemory(std::vector<Run> runs) const;

    /// For the runs and the steps' own buffers together.
    int64_t m_memoryBytes = MemoryClaim::bytesLeft();
    std::vector<FileNeeds> m_files;
    std::unordered_map<const FileSource*, size_t> m_places;
    std::vector<int64_t> m_ownBytes;
    size_t m_needCount = 0;
};

} // namespace ckptscope
