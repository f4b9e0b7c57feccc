#include "core/formats/runs/authorship.h"

#include "core/formats/runs/recognition.h"
#include "core/formats/runs/steps.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/formats/safetensors/safetensors_header.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/table.h"
#include "core/io/error.h"
#include "core/io/little_endian.h"
#include "core/io/zip_format.h"

#include <algorithm>
#include <ranges>

namespace ckptscope {
namespace {

using namespace std::string_view_literals;

constexpr size_t headerOffset = sizeof(uint64_t);
constexpr std::string_view unmarkedHeaderStart = R"({"__metadata__":{"format":"pt"},")";

/// Our zip writer states a version and a date, where PyTorch's leaves zeros. Other zip writers do not pad with "FB".
bool isExportedZip(std::string_view head)
{
    return head.starts_with("PK\3\4\x2d\0\0\0\0\0\0\0\x21\0"sv) && head.size() > zip::localSize &&
           head.substr(zip::localSize).starts_with("archive/data.pklFB");
}

/// The library sorts the tensors of one type by name. An export keeps the model's order.
bool isInLibraryOrder(const SourcePtr& file, int64_t headerBytes)
{
    using Entry = SafetensorsHeader::Entry;
    const auto header = parseSafetensorsHeader(
        rangeSource(file, headerOffset, headerBytes)->readAll(maxSafetensorsHeaderBytes), file->name());
    return std::ranges::adjacent_find(header.entries, [](const Entry& first, const Entry& second) {
               return first.dtype == second.dtype && first.key > second.key;
           }) == header.entries.end();
}

Author authorOfBytes(const SourcePtr& file)
{
    const std::string head = file->head(64);
    if (!looksLikeSafetensors(head)) {
        return isExportedZip(head) ? Author::Export : Author::Trainer;
    }
    const std::string_view header = std::string_view(head).substr(headerOffset);
    if (header.starts_with(unmarkedHeaderStart)) {
        return isInLibraryOrder(file, loadLittle<int64_t>(head.data())) ? Author::Either : Author::Export;
    }
    return header.starts_with(exportedHeaderStart) ? Author::Export : Author::Trainer;
}

/// An index has the author of its shards.
Author authorOfFile(const Folder& folder, std::string name)
{
    if (const size_t ending = name.rfind(".safetensors.index.json"); ending != std::string::npos) {
        const std::vector<std::string> shards = likelyShardsOf(folder, name);
        name = shards.empty() ? name.substr(0, ending) + ".safetensors" : shards.front();
    }
    const Author author = folder.hasFile(name) ? authorOfBytes(folder.open(name)) : Author::Trainer;
    if (author != Author::Either || !folder.hasFile(exportManifestName)) {
        return author;
    }
    // The Trainer may have saved over an exported folder.
    return folder.hasFile("training_args.bin") ? Author::Trainer : Author::Export;
}

/// What `save_pretrained` and the Trainer put beside their weights, and an export of one file does not.
bool hasTrainersFiles(const Folder& folder)
{
    return std::ranges::any_of(std::array{"config.json", "adapter_config.json", "training_args.bin"},
                               [&folder](const char* name) { return folder.hasFile(name); });
}

Author authorOfFolder(const FolderPtr& folder)
{
    const bool isExported = folder->hasFile(exportManifestName);
    if (formatOfFolder(folder)) {
        return isExported ? authorOfFile(*folder, "__0_0.distcp") : Author::Trainer;
    }
    if (const auto weights = findAnyWeightsFile(*withoutExports(folder))) {
        const Author author = authorOfFile(*folder, *weights);
        return hasTrainersFiles(*folder) ? Author::Trainer : author;
    }
    // Without weights of a trainer's, it is still the trainer's if they lie deeper, or if the save did not finish.
    const std::vector<std::string> names = folder->list();
    const bool hasDeeper = std::ranges::any_of(names, [&](const std::string& name) {
        return !name.starts_with('.') && folder->hasFolder(name) && !folder->child(name)->hasFile(exportManifestName);
    });
    const bool hasExports = withoutExports(folder)->list().size() < names.size();
    const bool goesDeeper = isExported ? !listSteps(folder).empty() : hasDeeper;
    return hasExports && !goesDeeper ? Author::Export : Author::Trainer;
}

} // namespace

Author authorOf(const Location& location)
{
    try {
        return location.file.empty() ? authorOfFolder(location.folder) : authorOfFile(*location.folder, location.file);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::Io) {
            throw; // or a passing fault of the disk would choose an export
        }
        return Author::Trainer; // opening it will say what is wrong
    }
}

bool areAllExports(const std::vector<Step>& steps)
{
    return std::ranges::all_of(std::views::reverse(steps),
                               [](const Step& step) { return authorOf(step.location) == Author::Export; });
}

bool isExportInRun(const Location& weights, const std::vector<Step>& steps)
{
    const Author author = authorOf(weights);
    if (author != Author::Either) {
        return author == Author::Export;
    }
    // A trainer's final save looks like its other saves.
    const auto isAlike = [&weights](const Step& step) {
        const auto& [folder, file] = step.location;
        return file.empty() ? folder->hasFile(weights.file) && !hasTrainersFiles(*folder)
                            : authorOf(step.location) == Author::Either;
    };
    return !hasTrainersFiles(*weights.folder) && !isAlike(newestStep(steps).step);
}

FolderPtr withoutExports(const FolderPtr& folder)
{
    return withListing(folder, [folder](const Folder& whole) {
        std::vector<std::string> names = whole.list();
        std::vector<std::string> weights;
        std::ranges::copy_if(names, std::back_inserter(weights), [](const std::string& name) {
            return hasTensorFileEnding(name) || name.ends_with(".safetensors.index.json");
        });
        folder->lookAhead(weights);
        std::erase_if(names, [&](const std::string& name) {
            return std::ranges::binary_search(weights, name) && authorOf({folder, name}) == Author::Export;
        });
        return names;
    });
}

} // namespace ckptscope
