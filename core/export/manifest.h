#pragma once

#include "core/export/layout.h"
#include "core/formats/runs/steps.h"
#include "core/io/folder.h"
#include "core/values/slabs.h"

/// An exported folder lists its own files, so that replacing it can never delete anyone else's.
namespace ckptscope {

constexpr std::string_view manifestName = exportManifestName;

/// With only names, a file that has been changed since cannot be told.
std::string manifestText(const std::vector<std::string>& fileNames);
/// `dataCrcs` are those of each file's tensor data. The text is as long without them, so it can be laid out first.
std::string manifestText(const std::vector<FileLayout>& files, std::span<const uint32_t> dataCrcs = {});

/// The entries that no export wrote, or that have changed since in anything but tensor data.
std::vector<std::string> foreignEntries(const Folder& folder);
/// The files whose tensor data has changed, as when a model is trained and saved in place. Reads them whole.
std::vector<std::string> changedWeights(const Folder& folder, const Work& work);

} // namespace ckptscope
