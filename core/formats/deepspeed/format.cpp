#include "core/formats/format.h"

#include "core/formats/deepspeed/deepspeed.h"
#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/table.h"

namespace ckptscope {
namespace {

/// A state dict that was saved under ZeRO-3 has empty tensors where its weights should be.
void findPlaceholders(const Location& /*file*/, Contents& contents)
{
    deepspeed::markPlaceholders(contents.tree);
    if (const auto doubt = deepspeed::doubtAboutEmptyWeights(contents.tree)) {
        contents.addDoubt(*doubt);
    }
}

FolderPtr tagFolderOf(const Location& part)
{
    // A universal checkpoint has zero/NAME/fp32.pt.
    if (const FolderPtr zero = part.file == "fp32.pt" ? part.folder->parent() : nullptr;
        zero && zero->name() == "zero" && zero->parent() && formatOfFolder(zero->parent())) {
        return zero->parent();
    }
    return deepspeed::isRankFile(part.file) ? part.folder : nullptr;
}

} // namespace

Format deepspeedFormat()
{
    return {
        .id = "deepspeed",
        .name = "DeepSpeed",
        .endings = {"_states.pt"},
        .claims = [](const Candidate& tag) { return tag.isFolder() && deepspeed::isTagFolder(*tag.folder()); },
        .read = [](const Candidate& tag, bool useMasters) { return deepspeed::read(*tag.folder(), useMasters); },
        .review = findPlaceholders,
        .ownFiles = R"(.*_states\.pt|fp32\.pt|latest(_universal)?)",
        .ownsFolder = true,
        .wholeOf = tagFolderOf,
    };
}

} // namespace ckptscope
