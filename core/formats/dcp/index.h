#pragma once

#include "core/tensor/checkpoint.h"
#include "core/tensor/pieces.h"

/// torch.distributed.checkpoint.
namespace ckptscope::dcp {

struct Entry {
    /// The flat name.
    std::string name;
    /// The keys that led to it before flattening; only the name where that was not recorded.
    std::vector<std::string> path{};
    /// A tensor, or a value that is read when it is asked for.
    Node node{};
    /// The shapes of a tensor's chunks.
    std::vector<Shape> chunks{};
};

struct Index {
    std::vector<Entry> entries;
    /// With its files and warnings, but no tree.
    Contents contents;
};

bool isCheckpointFolder(const Folder& folder);
bool isCheckpointFile(const std::string& name);

/// Reads `.metadata` and nothing else: data files are opened by the first read of a value.
Index readIndex(const FolderPtr& folder);
/// With the nesting that was saved.
Contents read(const FolderPtr& folder);

} // namespace ckptscope::dcp
