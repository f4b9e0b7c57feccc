#include "core/compat/layout.h"

#include "core/formats/runs/resolve.h"
#include "core/formats/table.h"

namespace ckptscope {

namespace {

std::optional<Layout> releasedLayout(const Format* format)
{
    static const std::map<std::string_view, Layout> layouts{{"deepspeed", Layout::DeepSpeed},
                                                            {"dcp", Layout::Dcp},
                                                            {"megatron-distributed", Layout::MegatronDistributed},
                                                            {"megatron-legacy", Layout::MegatronLegacy}};
    return format && layouts.contains(format->id) ? std::optional(layouts.at(format->id)) : std::nullopt;
}

} // namespace

std::optional<Layout> layoutOf(const Folder& folder)
{
    return releasedLayout(formatOfFolder(FolderPtr(FolderPtr(), &folder))); // borrows it
}

Resolution resolve(const Location& location, const std::optional<std::string>& step)
{
    const FoundCheckpoint found = findCheckpoint(location, step);
    return {found.location, releasedLayout(found.folderFormat).value_or(Layout::File), found.steps};
}

} // namespace ckptscope
