// A checkpoint inside gzip, tar or zip. The members become a folder, and are read where they lie.

#include "core/formats/containers/tar.h"
#include "core/formats/format.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/formats/torch/torch_file.h"
#include "core/io/error.h"
#include "core/io/gzip.h"
#include "core/io/limits.h"
#include "core/io/little_endian.h"
#include "core/io/memory_folder.h"
#include "core/io/platform/local_folder.h"
#include "core/io/zip_format.h"
#include "core/io/zip_reader.h"
#include "core/places/place.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace archive {
namespace {

Error unfollowedLink(const std::string& path)
{
    return {ErrorKind::Unsupported, path, "it is a link or a special file in its archive",
            "Unpack the archive, and open what is inside"};
}

/// Stands for a whole file, so it has a path of its own and changes when the archive does.
class MemberFile : public ByteSource {
public:
    MemberFile(std::string path, SourcePtr bytes, SourcePtr archive)
        : m_path(std::move(path)), m_bytes(std::move(bytes)), m_archive(std::move(archive))
    {
    }

    const std::string& name() const override { return m_path; }
    int64_t size() const override { return bytes().size(); }
    std::string version() const override { return m_archive->version(); }
    void expect(int64_t offset, int64_t length, ReadPlan& plan) const override { bytes().expect(offset, length, plan); }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override { bytes().read(offset, out); }

    const ByteSource& bytes() const
    {
        if (!m_bytes) {
            throw unfollowedLink(m_path);
        }
        return *m_bytes;
    }

    std::string m_path;
    SourcePtr m_bytes;
    SourcePtr m_archive;
};

/// Empty for a zip that is a format of its own.
std::vector<ArchiveMember> zipMembers(const SourcePtr& file, std::string_view head)
{
    const std::string_view first =
        std::ssize(head) > zip::localSize ? head.substr(zip::localSize, loadLittle<uint16_t>(&head[26])) : "";
    if (isTorchPickleMember(first) || first.ends_with(".npy")) { // which saves reading the directory twice
        return {};
    }
    const ZipReader zip(file);
    if (std::ranges::any_of(zip.entries(), isTorchPickleMember, &ZipEntry::name)) {
        return {};
    }
    std::vector<ArchiveMember> members;
    for (const ZipEntry& entry : zip.entries()) {
        if (!entry.name.ends_with('/')) {
            members.push_back({entry.name, entry.isLink ? nullptr : zip.open(entry)});
        }
    }
    return members;
}

std::vector<ArchiveMember> membersOf(const SourcePtr& file, const std::string& head)
{
    return looksLikeTar(head)   ? tarMembers(file)
           : looksLikeZip(head) ? zipMembers(file, head)
                                : std::vector<ArchiveMember>();
}

FolderPtr folderOf(const SourcePtr& file, const std::vector<ArchiveMember>& members)
{
    if (std::ssize(members) > limits::archiveMembers) {
        throw overLimit(file->name(), fmt::format("it has more than {} members", limits::archiveMembers));
    }
    std::map<std::string, SourcePtr> files;
    for (const auto& [written, bytes] : members) {
        const std::string name = joinedPath({}, written);
        if (!staysInside("./" + written) || name.empty() || !limits::admitKey(name) ||
            std::ranges::count(name, '/') > limits::nesting) {
            throw damaged(file->name(), fmt::format("the name '{}' is not that of a file inside it", written));
        }
        if (!bytes && kindOfClosedLink(split(name, '/').back()) == EntryKind::Folder) {
            throw unfollowedLink(file->name() + "/" + name); // it may be the newest step
        }
        if (!name.starts_with("__MACOSX/")) {
            files[name] =
                std::make_shared<MemberFile>(file->name() + "/" + name, bytes, file); // in a tar, the last counts
        }
    }
    return folderOfSources(file->name(), files);
}

Location checkpointIn(const FolderPtr& folder)
{
    std::vector<std::string> names = folder->list();
    std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
    if (names.size() == 1) {
        return folder->hasFolder(names[0]) ? checkpointIn(folder->child(names[0])) : Location{folder, names[0]};
    }
    // Stable-Baselines3 puts its optimizer's files beside it.
    return {folder, folder->hasFile("_stable_baselines3_version") ? "policy.pth" : ""};
}

std::optional<Location> inside(const Candidate& candidate)
{
    if (looksLikeSafetensors(candidate.head())) { // whose length and keys can spell anything
        return std::nullopt;
    }
    const SourcePtr& file = candidate.source();
    const bool isGzip = candidate.head().starts_with("\x1f\x8b\x08");
    const SourcePtr plain = isGzip ? gunzipped(file) : file;
    std::vector<ArchiveMember> members = membersOf(plain, isGzip ? plain->head(512) : candidate.head());
    if (isGzip && members.empty()) {
        members.push_back({std::filesystem::path(file->name()).stem(), plain});
    }
    // The first tar is torch 0.1's own container.
    if (members.empty() || members[0].name == "sys_info") {
        return std::nullopt;
    }
    return checkpointIn(folderOf(file, members));
}

/// What the tools that write such archives keep beside the weights.
void noteNeighbours(const Location& file, Contents& contents)
{
    if (constexpr const char* name = "model_config.yaml";
        file.file == "model_weights.ckpt" && file.folder->hasFile(name) && contents.tree.is(Node::Kind::Dict)) {
        const std::string text = decodeText(file.folder->open(name)->readAll(limits::textBytes / 256));
        Node& config = contents.tree.children.emplace_back(Node{"model_config", Node::Kind::List});
        for (const std::string_view line : split(trimmed(text), '\n')) {
            config.children.push_back({.name = std::to_string(config.children.size()),
                                       .kind = Node::Kind::String,
                                       .text = std::string(line),
                                       .nameKind = Node::Kind::Int});
        }
    }
    if (file.file == "policy.pth" && file.folder->hasFile("pytorch_variables.pth")) {
        contents.warnings.emplace_back(
            "Only the policy is read, and not pytorch_variables.pth, where some algorithms keep "
            "further learned values, such as the entropy coefficient");
    }
}

} // namespace
} // namespace archive

Format archiveFormat()
{
    return {.id = "archive",
            .name = "Archive",
            .endings = {".tar", ".gz", ".tgz", ".zip", ".nemo"},
            .review = archive::noteNeighbours,
            .inside = archive::inside};
}

} // namespace ckptscope
