#include "core/formats/table.h"

#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {

// Each is in the format.cpp of its folder.
// NOLINTBEGIN(readability-redundant-declaration): a unity build may have seen them
Format torchFormat();
Format safetensorsFormat();
Format dcpSlicesFormat();
Format metaFormat();
Format rankFilesFormat();
Format shardsFormat();
Format modelSpecFormat();
Format peftFormat();
Format deepspeedFormat();
Format megatronDistributedFormat();
Format megatronLegacyFormat();
Format dcpFormat();
// These are in containers/.
Format ggufFormat();
Format numpyArrayFormat();
Format numpyArchiveFormat();
Format onnxFormat();
Format exportedProgramFormat();
Format plainPickleFormat();
Format archiveFormat();
// NOLINTEND(readability-redundant-declaration)

const std::vector<Format>& allFormats()
{
    // Where two would claim the same thing, the more particular one comes first.
    static const std::vector<Format> table{
        numpyArchiveFormat(), // is a zip too
        torchFormat(),
        safetensorsFormat(), // starts with a length, which can look like JSON
        ggufFormat(),
        numpyArrayFormat(),
        onnxFormat(),
        exportedProgramFormat(),
        plainPickleFormat(), // as a legacy torch file begins too
        archiveFormat(),
        dcpSlicesFormat(),
        metaFormat(), // joins what would be refused as one slice
        rankFilesFormat(),
        shardsFormat(),
        modelSpecFormat(), // claims any other JSON
        peftFormat(),
        deepspeedFormat(),
        megatronDistributedFormat(), // is DCP too
        megatronLegacyFormat(),
        dcpFormat(),
    };
    return table;
}

namespace {

template <typename Test>
const Format* firstFormat(Test test)
{
    const auto found = std::ranges::find_if(allFormats(), test);
    return found == allFormats().end() ? nullptr : &*found;
}

void addRankFiles(const FolderPtr& folder, int depth, std::vector<SourcePtr>& files)
{
    constexpr int mostDepth = 2; // a universal DeepSpeed checkpoint has a folder for each parameter
    for (const std::string& name : folder->list()) {
        if (name.ends_with(".pt") && folder->hasFile(name)) {
            files.push_back(unopenedFile(folder, name));
        } else if (depth < mostDepth && folder->hasFolder(name)) {
            addRankFiles(folder->child(name), depth + 1, files);
        }
    }
}

} // namespace

const Format* formatClaiming(const Candidate& candidate)
{
    return firstFormat([&](const Format& format) { return format.claims && format.claims(candidate); });
}

const Format* formatOfFolder(const FolderPtr& folder)
{
    return formatClaiming(Candidate(Location{folder, {}}));
}

const Format* tensorFileFormatOf(const Candidate& candidate)
{
    return firstFormat([&](const Format& format) { return format.isTensorFile && format.claims(candidate); });
}

bool isPlainTensorFile(const Contents& contents)
{
    return firstFormat([&](const Format& format) { return format.isTensorFile && format.id == contents.formatId; });
}

bool hasTensorFileEnding(std::string_view name)
{
    const auto isItsEnding = [name](std::string_view ending) { return name.ends_with(ending); };
    return firstFormat(
        [&](const Format& format) { return format.isTensorFile && std::ranges::any_of(format.endings, isItsEnding); });
}

bool isOwnFileOfAFormat(const std::string& name)
{
    return firstFormat([&](const Format& format) {
        return !format.ownFiles.empty() && RE2::FullMatch(name, RE2(std::string(format.ownFiles)));
    });
}

std::vector<SourcePtr> allFilesOf(const Contents& contents)
{
    std::vector<SourcePtr> files = contents.files;
    if (contents.ownFolder) {
        addRankFiles(contents.ownFolder, 0, files);
        for (const std::string& name : contents.spareFiles) {
            files.push_back(unopenedFile(contents.ownFolder, name));
        }
    }
    return files;
}

} // namespace ckptscope
