#pragma once

#include "core/io/platform/descriptor.h"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace ckptscope {

/// "." for a bare name.
std::filesystem::path folderOf(const std::filesystem::path& target);

/// A new file that threads write to at any position.
class OutputFile {
public:
    /// Errors name `shownAs`, the path that the file will have in the end.
    OutputFile(const std::filesystem::path& path, std::string shownAs);

    /// One that is there already, and that other processes may write to as well. It can also be read.
    static OutputFile shared(const std::filesystem::path& path, std::string shownAs);

    void write(int64_t offset, std::span<const std::byte> bytes) const;
    /// False if the file ends before `out` is full.
    bool read(int64_t offset, std::span<std::byte> out) const;
    void resize(int64_t size) const;
    /// Must be called for the file to count as written: network storage reports errors only here.
    void close(bool sync);

private:
    OutputFile(Descriptor descriptor, std::string shownAs);

    std::string m_shownAs;
    Descriptor m_descriptor;
};

/// A file or folder that is built in a hidden folder beside its target and then renamed, so that the target
/// is always the old one or the whole new one. Unless committed, it leaves nothing behind.
class AtomicOutput {
public:
    /// Also clears up after earlier writers of this target that were killed.
    explicit AtomicOutput(std::filesystem::path target);
    AtomicOutput(const AtomicOutput&) = delete;
    AtomicOutput& operator=(const AtomicOutput&) = delete;
    ~AtomicOutput();

    /// Joins the draft that another writer left in this workspace. Null if that writer is still at it alone.
    static std::unique_ptr<AtomicOutput> join(std::filesystem::path target, std::filesystem::path workspace);
    /// Whether the workspace outlives this, so that it can be joined. A joined one does until it is committed.
    void setKept(bool isKept) { m_isKept = isKept; }
    /// A folder beside the draft, for what its writers have to tell each other.
    std::filesystem::path notes() const { return notesIn(m_workspace); }
    /// A name to which that can be moved, and which is cleared up as well.
    std::filesystem::path spentNotes() const { return m_workspace / "spent"; }
    static std::filesystem::path notesIn(const std::filesystem::path& workspace) { return workspace / "notes"; }

    /// Where to create the file or folder.
    std::filesystem::path draft() const;
    void commit(bool replace, bool sync);

private:
    AtomicOutput() = default;

    void replaceFolder();

    std::filesystem::path m_target;
    std::filesystem::path m_workspace;
    Descriptor m_lock;
    bool m_isKept = false;
};

/// The hidden folders in which drafts of `target` lie.
std::vector<std::filesystem::path> workspacesOf(const std::filesystem::path& target);
/// Deletes the drafts of killed writers of `target`, and puts back a folder that one of them had moved aside.
void recoverOutput(const std::filesystem::path& target);

void writeFileAtomically(const std::filesystem::path& target, std::string_view bytes, bool replace);

} // namespace ckptscope
