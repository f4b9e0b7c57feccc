#pragma once

#include "core/export/layout.h"

/// The table of the formats that ckptscope writes.
namespace ckptscope {

struct OutputWriter {
    OutputFormat format;
    /// As a command line and JSON have it.
    std::string_view name;
    /// What people call it.
    std::string_view label;
    /// Of the outputs that imply it, in lower case. The first is the usual one.
    std::vector<std::string_view> endings;
    bool isFolder = false;
    /// Whether it heeds ExportOptions::wrap.
    bool canWrap = false;
    /// Refuses what the format cannot hold, and may add to the selection's warnings.
    std::vector<FileLayout> (*layOut)(const Plan& plan, Selection& selection, const ExportOptions& options) = nullptr;
};

/// In the order in which they are offered.
const std::vector<OutputWriter>& outputWriters();
const OutputWriter& writerOf(OutputFormat format);

} // namespace ckptscope
