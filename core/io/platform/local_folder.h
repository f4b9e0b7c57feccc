#pragma once

#include "core/io/folder.h"

namespace ckptscope {

/// As `locate`, for a path on this machine's disks.
Location locateLocally(const std::filesystem::path& path);
/// What to take a link for whose target may not be looked at. As an absent one, it would let another step be chosen.
EntryKind kindOfClosedLink(std::string_view name);

} // namespace ckptscope
