#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// All that a checkpoint holds beside its weights (args, hyperparameters, optimizer state), and the config files in
/// its folder. Unlike opening, this may read data files.
Node loadMetadata(const Checkpoint& checkpoint);

struct FileSummary {
    std::string path;
    /// Unset if it cannot be opened.
    std::optional<int64_t> bytes;
    /// How many weights have values in it.
    int64_t weights = 0;
};

/// In natural order.
std::vector<FileSummary> summariseFiles(const Checkpoint& checkpoint);

} // namespace ckptscope
