#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

struct OpenOptions {
    /// The dotted path of the weights; found automatically if unset.
    std::optional<std::string> root{};
    /// Of a run folder, by name or number; the run's tracker or else the highest if unset.
    std::optional<std::string> step{};
    /// Otherwise the 16-bit copies are taken where a checkpoint has both.
    bool useMasters = true;
    /// For work that never walks the tree, and may use Checkpoint::taking.
    bool needsOnlyWeights = false;
};

/// Opens a checkpoint or a model of any supported format, by file or folder. Reads metadata only, but for a few values
/// where nothing else tells which tensor is which. Throws SeveralRuns for a folder of runs.
CheckpointPtr openCheckpoint(const std::filesystem::path& path, const OpenOptions& options = {});
CheckpointPtr openCheckpoint(const Location& location, const OpenOptions& options = {});

} // namespace ckptscope
