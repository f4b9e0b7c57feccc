#pragma once

#include "core/io/platform/descriptor.h"

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace ckptscope {

/// "." for a bare name.
std::filesystem::path folderOf(const std::filesystem::path& target);

/// A new file that threads write to at any position.
class OutputFile {
public:
    /// Errors name `shownAs`, the path that the file will have in the end.
    OutputFile(const std::filesystem::path& path, std::string shownAs);

    void write(int64_t offset, std::span<const std::byte> bytes) const;
    /// Must be called for the file to count as written: network storage reports errors only here.
    void close(bool sync);

private:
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

    /// Where to create the file or folder.
    std::filesystem::path draft() const;
    void commit(bool replace, bool sync);

private:
    void replaceFolder();

    std::filesystem::path m_target;
    std::filesystem::path m_workspace;
    Descriptor m_lock;
};

/// Deletes the drafts of killed writers of `target`, and puts back a folder that one of them had moved aside.
void recoverOutput(const std::filesystem::path& target);

void writeFileAtomically(const std::filesystem::path& target, std::string_view bytes, bool replace);

} // namespace ckptscope
