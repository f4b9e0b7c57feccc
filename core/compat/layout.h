#pragma once

#include "core/tensor/checkpoint.h"

/// The formats of folders that the first release knew.
namespace ckptscope {

enum class Layout { File, DeepSpeed, Dcp, MegatronDistributed, MegatronLegacy };

/// Unset for a folder that none of these frameworks wrote.
std::optional<Layout> layoutOf(const Folder& folder);

struct Resolution {
    Location location;
    Layout layout = Layout::File;
    StepSelection steps{};
};

/// As findCheckpoint.
Resolution resolve(const Location& location, const std::optional<std::string>& step);

} // namespace ckptscope
