#pragma once

#include "core/io/folder.h"

#include <optional>

/// What a folder holds, by the names in it.
namespace ckptscope {

/// One rank's file stands for the checkpoint that it belongs to.
Location ownerOf(const Location& location);
/// In the Hub's cache, `models--ORG--NAME/refs/main` names the snapshot to use. Null for any other folder.
FolderPtr hubSnapshot(const Folder& folder);
/// As findWeightsFile, or one file that stands for all ranks.
std::optional<std::string> findAnyWeightsFile(const Folder& folder);
/// The folders a few levels below `top` that hold a checkpoint or a run.
std::vector<FolderPtr> findRuns(const FolderPtr& top);

} // namespace ckptscope
