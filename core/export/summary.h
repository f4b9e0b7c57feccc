#pragma once

#include "core/export/export.h"

namespace ckptscope {

/// "201 tensors, 438.0 MB, safetensors".
std::string headlineOf(const ExportJob& job);
struct SummaryPart {
    /// "2 keys filled in".
    std::string heading{};
    /// With repeated layers folded.
    std::vector<std::string> names{};
    /// Whether the output lacks these, so that it will not load strictly.
    bool isGap = false;
};

/// Where the values come from, and what is filled, left out or left behind.
std::vector<SummaryPart> summaryParts(const ExportJob& job);

/// The same as text. Lists name at most `mostNames` folds,
/// and go on in indented lines where they are too long for one.
std::vector<std::string> summaryLines(const ExportJob& job, size_t mostNames);

} // namespace ckptscope
