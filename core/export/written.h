#pragma once

#include "core/io/crc.h"

#include <vector>

namespace ckptscope {

/// Bytes of one placement's data.
struct Stretch {
    size_t placement = 0;
    int64_t start = 0;
    int64_t length = 0;
};

/// A stretch that is in its file, and what its values showed.
struct WrittenStretch : Stretch {
    uint32_t crc = 0;
    int64_t overflows = 0;
    int64_t nans = 0;
};

/// How much of one file's tensor data has been written.
class WrittenData {
public:
    struct OfPlacement {
        CrcRuns runs{};
        int64_t overflows = 0;
        int64_t nans = 0;
    };

    explicit WrittenData(size_t placements) : m_placements(placements) {}

    /// It must overlap no other.
    void add(const WrittenStretch& stretch);
    const OfPlacement& operator[](size_t placement) const { return m_placements[placement]; }
    /// What is left of these.
    std::vector<Stretch> missingOf(const std::vector<Stretch>& wanted) const;

private:
    std::vector<OfPlacement> m_placements;
};

int64_t bytesIn(const std::vector<Stretch>& stretches);

} // namespace ckptscope
