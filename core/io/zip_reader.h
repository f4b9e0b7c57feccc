#pragma once

#include "core/io/byte_source.h"

#include <unordered_map>
#include <vector>

namespace ckptscope {

struct ZipEntry {
    std::string name;
    uint16_t method = 0;
    bool encrypted = false;
    uint32_t crc = 0;
    int64_t size = 0;
    int64_t compressedSize = 0;
    int64_t headerOffset = 0;
    /// Its bytes are then the path of its target.
    bool isLink = false;
};

/// The directory of a zip archive, which may be a range of a larger file.
class ZipReader {
public:
    explicit ZipReader(SourcePtr archive);

    const std::vector<ZipEntry>& entries() const { return m_entries; }
    const ZipEntry* find(const std::string& name) const;
    /// Reads nothing yet, so listing a checkpoint costs no read per tensor.
    SourcePtr open(const ZipEntry& entry) const;

private:
    SourcePtr m_archive;
    std::vector<ZipEntry> m_entries;
    std::unordered_map<std::string, size_t> m_byName;
};

} // namespace ckptscope
