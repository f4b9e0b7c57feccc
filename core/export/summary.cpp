#include "core/export/summary.h"

#include "core/export/writers/writer.h"
#include "core/tensor/fold.h"
#include "core/tensor/masters.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ckptscope {
namespace {

/// Leaves room for an indent in a terminal of 80 columns.
constexpr size_t summaryWidth = 76;

/// On the heading's line if they fit there, and else one below the other.
void addNames(std::vector<std::string>& lines, const std::string& heading, std::span<const std::string> names,
              size_t mostNames)
{
    if (std::string line = heading + ": " + listSome(names, mostNames); line.size() <= summaryWidth) {
        lines.push_back(std::move(line));
        return;
    }
    lines.push_back(heading + ":");
    for (const std::string& name : names.first(std::min(names.size(), mostNames))) {
        lines.push_back("  " + name);
    }
    if (names.size() > mostNames) {
        lines.push_back(fmt::format("  and {} more", names.size() - mostNames));
    }
}

} // namespace

std::string headlineOf(const ExportJob& job)
{
    std::map<DType, int64_t> byType;
    for (const OutputTensor& output : job.selection.tensors) {
        ++byType[output.dtype];
    }
    std::vector<std::string> types;
    types.reserve(byType.size());
    for (const auto& [dtype, count] : byType) {
        types.push_back(byType.size() == 1 ? shortName(dtype) : fmt::format("{} {}", count, shortName(dtype)));
    }
    const OutputWriter& writer = writerOf(job.format);
    const auto shards =
        std::ranges::count_if(job.files, [](const FileLayout& file) { return !file.placements.empty(); });
    return fmt::format("{} ({}), {}, {}", counted(std::ssize(job.selection.tensors), "tensor"), listSome(types),
                       shortBytes(job.totalBytes()),
                       writer.isFolder ? "a folder with " + counted(shards, "shard")
                                       : fmt::format("a {}", writer.label));
}

std::vector<SummaryPart> summaryParts(const ExportJob& job)
{
    const Selection& selection = job.selection;
    std::vector<SummaryPart> parts;
    if (selection.shares.empty()) {
        parts.push_back({fmt::format("{} from the checkpoint", counted(selection.fromCheckpoint, "key"))});
    }
    for (const Share& share : selection.shares) {
        const bool isBesideAverage = share.name == "checkpoint" && selection.shares[0].name == "average";
        parts.push_back({fmt::format("{} from {}{}", counted(std::ssize(share.keys), "key"), share.text,
                                     isBesideAverage ? ", since integers are not averaged" : ""),
                         share.path.empty() ? std::vector<std::string>() : foldedNames(share.keys)});
    }
    std::map<Origin, int64_t> origins;
    for (const OutputTensor& output : selection.tensors) {
        const Origin origin = originOf(*output.tensor);
        ++origins[origin == Origin::Widened && sizeOf(output.dtype) <= sizeOf(output.tensor->dtype()) ? Origin::Stored
                                                                                                      : origin];
    }
    if (origins[Origin::Master] > 0) {
        parts.push_back({fmt::format("{} from fp32 master weights", origins[Origin::Master])});
    }
    if (origins[Origin::Widened] > 0) {
        parts.push_back({fmt::format("{} widened from fewer bits", origins[Origin::Widened])});
    }
    const auto addList = [&](const std::vector<std::string>& keys, std::string_view noun, std::string_view what) {
        if (!keys.empty()) {
            parts.push_back({fmt::format("{} {}", counted(std::ssize(keys), noun), what), foldedNames(keys),
                             &keys == &selection.leftOut});
        }
    };
    for (const auto& [path, keys] : selection.donors) {
        parts.push_back({fmt::format("{} from {}", counted(keys, "key"), path)});
    }
    addList(selection.filled, "key", "filled in");
    addList(selection.leftOut, "model key",
            job.options.allowPartial ? "left out, so loading needs strict=False" : "unresolved");
    addList(selection.leftBehind, "checkpoint key", "left behind");

    std::vector<std::string> sideFiles;
    for (const FileLayout& file : job.files) {
        if (file.placements.empty() && !file.name.starts_with('.')) {
            sideFiles.push_back(file.name);
        }
    }
    if (!sideFiles.empty()) {
        parts.push_back({"Beside the weights", sideFiles});
    }
    return parts;
}

std::vector<std::string> summaryLines(const ExportJob& job, size_t mostNames)
{
    std::vector<std::string> lines;
    for (const SummaryPart& part : summaryParts(job)) {
        part.names.empty() ? lines.push_back(part.heading) : addNames(lines, part.heading, part.names, mostNames);
    }
    return lines;
}

} // namespace ckptscope
