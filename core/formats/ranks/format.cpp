#include "core/formats/format.h"

#include "core/formats/ranks/rank_files.h"
#include "core/formats/ranks/split_files.h"
#include "core/formats/table.h"

namespace ckptscope {
namespace {

constexpr std::string_view rankFilesId = "rank-files";

void joinRanks(const Location& file, Contents& contents)
{
    if (!isPlainTensorFile(contents)) {
        return;
    }
    contents = mergeRankFiles(*file.folder, file.file, std::move(contents));
    if (!isPlainTensorFile(contents)) {
        contents.formatId = rankFilesId;
    }
    refuseOneSlice(file, contents);
}

FolderPtr folderOfVerlState(const Location& part)
{
    const bool isState = part.file.starts_with("optim_world_size_") || part.file.starts_with("extra_state_world_size_");
    return isState ? part.folder : nullptr;
}

} // namespace

Format rankFilesFormat()
{
    return {
        .id = rankFilesId,
        .name = "Per-rank state dicts",
        .review = joinRanks,
        .ownFiles = R"(params\.json)",
        .wholeOf = folderOfVerlState,
        .fileIn = findRankFile,
        .standIn = [](const Folder& folder,
                      const std::string& file) { return std::optional(readableRank(folder, file)); },
    };
}

} // namespace ckptscope
