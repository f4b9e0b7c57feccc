#pragma once

#include "core/tensor/checkpoint.h"

/// Tells exports from what a trainer saved. An export has had the rules applied, so it must not pass for a run's step.
namespace ckptscope {

/// How an exported safetensors header starts. The tab is the mark: unlike an entry, no loader sees it, and no trainer
/// that copies metadata passes it on.
constexpr std::string_view exportedHeaderStart = "{\"__metadata__\":\t{\"format\":\"pt\"";

enum class Author {
    Export,
    Either, ///< version 0.1 left no mark, and its safetensors can equal the library's to the byte
    Trainer,
};

/// Of a file, or of a folder's weights. Anything but ckptscope counts as a trainer.
Author authorOf(const Location& location);

/// Also if there are none.
bool areAllExports(const std::vector<Step>& steps);

/// Whether a run folder's own weights are an export, and not the trainer's final save.
bool isExportInRun(const Location& weights, const std::vector<Step>& steps);

/// The same folder, whose list leaves out the files that exports wrote.
FolderPtr withoutExports(const FolderPtr& folder);

} // namespace ckptscope
