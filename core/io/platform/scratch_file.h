#pragma once

#include "core/io/platform/descriptor.h"

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

namespace ckptscope {

/// A temporary file without a name, so that nothing of it is left however the process ends.
class ScratchFile {
public:
    ScratchFile();

    /// Returns where the bytes went. Any thread may call this.
    int64_t append(std::span<const std::byte> bytes);
    void read(int64_t offset, std::span<std::byte> out) const;

private:
    [[noreturn]] void fail(int errorNumber) const;

    std::string m_folder;
    Descriptor m_file;
    std::atomic<int64_t> m_size = 0;
};

} // namespace ckptscope
