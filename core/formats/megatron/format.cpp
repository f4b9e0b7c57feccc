#include "core/formats/format.h"

#include "core/formats/megatron/legacy.h"
#include "core/formats/megatron/settings.h"
#include "core/formats/megatron/torch_dist.h"

namespace ckptscope {
namespace {

FolderPtr distributedFolderOf(const Location& part)
{
    const bool isPart = part.file == "common.pt" || part.file == "metadata.json";
    return isPart && megatron::isDistributedFolder(*part.folder) ? part.folder : nullptr;
}

FolderPtr legacyFolderOf(const Location& part)
{
    const bool isPart = part.file.empty() || part.file.ends_with(".pt");
    return isPart && megatron::isRankFolderName(part.folder->name()) ? part.folder->parent() : nullptr;
}

} // namespace

Format megatronDistributedFormat()
{
    using namespace megatron;
    return {
        .id = "megatron-distributed",
        .name = "Megatron's torch_dist",
        .claims = [](const Candidate& step) { return step.isFolder() && isDistributedFolder(*step.folder()); },
        .read = [](const Candidate& step, bool useMasters) { return readDistributed(step.folder(), useMasters); },
        .ownFiles = R"(common\.pt|metadata\.json)",
        .wholeOf = distributedFolderOf,
    };
}

Format megatronLegacyFormat()
{
    using namespace megatron;
    return {
        .id = "megatron-legacy",
        .name = "Megatron's rank folders",
        .claims = [](const Candidate& step) { return step.isFolder() && isLegacyFolder(*step.folder()); },
        .read = [](const Candidate& step, bool useMasters) { return readLegacy(*step.folder(), useMasters); },
        .review = [](const Location& /*file*/, Contents& contents) { heedSettingsOfLoneFile(contents); },
        .ownFiles = R"((distrib_optim|model_optim_rng)\.pt|latest_checkpointed_iteration\.txt)",
        .ownsFolder = true,
        .wholeOf = legacyFolderOf,
    };
}

} // namespace ckptscope
