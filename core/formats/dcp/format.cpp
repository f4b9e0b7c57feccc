#include "core/formats/format.h"

#include "core/formats/dcp/index.h"
#include "core/formats/dcp/slices.h"
#include "core/formats/megatron/settings.h"
#include "core/formats/table.h"
#include "core/tensor/unjoined.h"

#include <algorithm>

namespace ckptscope {
namespace {

constexpr std::string_view slicesId = "dcp-slices";

void joinSlices(const Location& file, Contents& contents)
{
    if (isPlainTensorFile(contents) && dcp::holdsSlices(contents)) {
        contents = dcp::readSlices(*file.folder, file.file);
        contents.formatId = slicesId;
    }
}

std::optional<std::string> firstSliceIn(const Folder& folder)
{
    const std::vector<std::string> names = folder.list();
    const auto slice = std::ranges::find_if(names, dcp::isSliceFileName);
    return slice == names.end() ? std::nullopt : std::optional(*slice);
}

void withholdFlatParameters(Node& node)
{
    if (node.tensor && namesFlatParameter(node.name)) {
        node.tensor = flatParameter(node.tensor);
    }
    std::ranges::for_each(node.children, withholdFlatParameters);
}

Contents readDcpFolder(const Candidate& step, bool /*useMasters*/)
{
    Contents contents = dcp::read(step.folder());
    withholdFlatParameters(contents.tree);
    // Megatron's torch_dcp is plain DCP with the run's settings in it.
    return megatron::heedingSettings(std::move(contents), *step.folder());
}

} // namespace

Format dcpSlicesFormat()
{
    return {
        .id = slicesId, .name = "Slices of DCP's Hugging Face writer", .review = joinSlices, .fileIn = firstSliceIn};
}

Format dcpFormat()
{
    return {
        .id = "dcp",
        .name = "torch.distributed.checkpoint",
        .endings = {".distcp"},
        .claims = [](const Candidate& step) { return step.isFolder() && dcp::isCheckpointFolder(*step.folder()); },
        .read = readDcpFolder,
        .ownFiles = R"(.*\.distcp|.*\.metadata|meta\.pt)",
        .wholeOf = [](const Location& part) { return dcp::isCheckpointFile(part.file) ? part.folder : nullptr; },
    };
}

} // namespace ckptscope
