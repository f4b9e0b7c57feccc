#pragma once

#include "core/io/folder.h"
#include "core/tensor/node.h"

#include <mutex>

namespace ckptscope::dcp {

/// Where the index says that an item lies.
struct Place {
    int64_t offset = 0;
    int64_t length = 0;
    std::vector<std::string> transforms{};
};

/// A .distcp file: items back to back, each a whole torch.save archive.
class DataFile {
public:
    DataFile(const FolderPtr& folder, const std::string& name);

    /// Not opened until it is read.
    const SourcePtr& source() const { return m_source; }

    /// An item's bytes, decompressed.
    SourcePtr open(const Place& place) const;
    Node readValue(const Place& place) const;
    Tensor readChunk(const Place& place, const std::string& name);

private:
    SourcePtr m_source;
    std::mutex m_mutex;
    /// By offset and name.
    std::map<int64_t, std::map<std::string, Tensor>> m_blobs;
};

} // namespace ckptscope::dcp
