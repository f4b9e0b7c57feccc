#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace ckptscope {

/// While it lives, plans of reads leave so much of the process's memory to something else.
class MemoryClaim {
public:
    explicit MemoryClaim(int64_t bytes) : m_bytes(bytes) { claimed() += bytes; }
    MemoryClaim(const MemoryClaim&) = delete;
    MemoryClaim& operator=(const MemoryClaim&) = delete;
    ~MemoryClaim() { claimed() -= m_bytes; }

    /// For the bytes that are read, and the buffers of the work on them. The rest of 300 MB is for the program.
    static int64_t bytesLeft() { return std::max((int64_t{224} << 20) - claimed(), int64_t{96} << 20); }

private:
    static std::atomic<int64_t>& claimed()
    {
        static std::atomic<int64_t> bytes = 0;
        return bytes;
    }

    int64_t m_bytes;
};

} // namespace ckptscope
