#pragma once

#include "core/formats/ranks/state_dict.h"

namespace ckptscope::megatron {

/// One rank's file. Keys start with the number of their virtual-pipeline chunk.
struct Rank {
    SourcePtr source;
    StateDict copies;
    StateDict state;
    int64_t chunks = 0;
    int64_t iteration = 0;
    std::string fault;
    std::optional<std::string> warning;
};

/// The path of a rank's file, from the folder of the iteration.
std::string fileIn(const Folder& folder, const std::string& rankFolder);
/// What goes wrong is its `fault`.
Rank readRank(const Folder& folder, const std::string& rankFolder, bool useMasters);

} // namespace ckptscope::megatron
