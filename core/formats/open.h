#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

struct OpenOptions {
    /// The dotted path of the weights; found automatically if unset.
    std::optional<std::string> root{};
};

/// Opens a checkpoint or a model of any supported format, by file or folder. Reads metadata only.
CheckpointPtr openCheckpoint(const std::filesystem::path& path, const OpenOptions& options = {});
CheckpointPtr openCheckpoint(const Location& location, const OpenOptions& options = {});

} // namespace ckptscope
