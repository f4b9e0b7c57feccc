#include "core/io/platform/atomic_output.h"

#include "core/io/crc.h"
#include "core/io/error.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/file.h>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view uniqueSuffix = "XXXXXX";

std::string workspacePrefix(const fs::path& target)
{
    constexpr size_t longest = 200; // a name has 255 bytes at most
    std::string name = target.filename();
    if (name.size() > longest) { // two that begin alike must not recover each other's drafts
        name = name.substr(0, longest) + std::to_string(crc32Of(std::as_bytes(std::span(name))));
    }
    return "." + name + ".ckptscope-";
}

bool occupied(const fs::path& path)
{
    std::error_code ignored;
    return fs::exists(fs::symlink_status(path, ignored));
}

Descriptor openLock(const fs::path& workspace, int flags)
{
    return Descriptor(::open((workspace / "lock").c_str(), O_RDWR | O_CLOEXEC | flags, 0600));
}

void syncFolder(const fs::path& path, const fs::path& shownAs)
{
    const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    // Some file systems cannot flush a folder, and say so with EINVAL.
    if (folder.valid() && ::fsync(folder.get()) != 0 && errno != EINVAL) {
        throw systemError(shownAs, "flush it", errno);
    }
}

enum class Renaming : uint8_t { Exchange, NoReplace };

/// Returns false where the system cannot rename so, as NFS cannot.
bool renameWith([[maybe_unused]] Renaming how, [[maybe_unused]] const fs::path& from, const fs::path& to)
{
    errno = ENOSYS;
#ifdef __linux__
    if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(),
                    how == Renaming::Exchange ? RENAME_EXCHANGE : RENAME_NOREPLACE) == 0) {
        return true;
    }
#endif
    if (errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP) {
        return false;
    }
    throw systemError(to, "put the new one in place", errno);
}

void renameOrThrow(const fs::path& from, const fs::path& to, const fs::path& shownAs)
{
    if (::rename(from.c_str(), to.c_str()) != 0) {
        throw systemError(shownAs, "put the new one in place", errno);
    }
}

void discardWorkspace(const fs::path& workspace, const fs::path& target) noexcept
{
    std::error_code failure;
    if (occupied(workspace / "old") && !occupied(target)) {
        fs::rename(workspace / "old", target, failure);
    }
    // The lock goes last, so that a run that is killed in between leaves what the next one recognises.
    for (const fs::path& part :
         {AtomicOutput::notesIn(workspace), workspace / "spent", workspace / "old", workspace / "new", workspace}) {
        if (!failure) {
            fs::remove_all(part, failure);
        }
    }
}

} // namespace

fs::path folderOf(const fs::path& target)
{
    return target.has_parent_path() ? target.parent_path() : ".";
}

OutputFile::OutputFile(const fs::path& path, std::string shownAs)
    : m_shownAs(std::move(shownAs)), m_descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))
{
    if (!m_descriptor.valid()) {
        throw systemError(m_shownAs, "create it", errno);
    }
}

OutputFile::OutputFile(Descriptor descriptor, std::string shownAs)
    : m_shownAs(std::move(shownAs)), m_descriptor(std::move(descriptor))
{
}

OutputFile OutputFile::shared(const fs::path& path, std::string shownAs)
{
    Descriptor descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
    if (!descriptor.valid()) {
        throw systemError(shownAs, "open its draft", errno);
    }
    return {std::move(descriptor), std::move(shownAs)};
}

bool OutputFile::read(int64_t offset, std::span<std::byte> out) const
{
    for (ssize_t count = 0; !out.empty(); out = out.subspan(count), offset += count) {
        if (count = ::pread(m_descriptor.get(), out.data(), out.size(), offset); count < 0) {
            throw systemError(m_shownAs, "read its draft", errno);
        }
        if (count == 0) {
            return false;
        }
    }
    return true;
}

void OutputFile::resize(int64_t size) const
{
    if (::ftruncate(m_descriptor.get(), size) != 0) {
        throw systemError(m_shownAs, "write it", errno);
    }
}

void OutputFile::write(int64_t offset, std::span<const std::byte> bytes) const
{
    while (!bytes.empty()) {
        const ssize_t count = ::pwrite(m_descriptor.get(), bytes.data(), bytes.size(), offset);
        if (count < 0 && errno == EINTR) {
            continue;
        }
        if (count <= 0) {
            throw systemError(m_shownAs, "write it", count < 0 ? errno : ENOSPC);
        }
        bytes = bytes.subspan(count);
        offset += count;
    }
}

void OutputFile::close(bool sync)
{
    if ((sync && ::fsync(m_descriptor.get()) != 0) || ::close(m_descriptor.release()) != 0) {
        throw systemError(m_shownAs, "write it", errno);
    }
}

AtomicOutput::AtomicOutput(fs::path target) : m_target(std::move(target))
{
    recoverOutput(m_target);
    std::string pattern = folderOf(m_target) / workspacePrefix(m_target).append(uniqueSuffix);
    if (::mkdtemp(pattern.data()) == nullptr) {
        throw systemError(m_target, "create it", errno);
    }
    m_workspace = pattern;
    // The lock tells other runs that this writer is alive. Where locks do not work, they leave the draft alone.
    m_lock = openLock(m_workspace, O_CREAT);
    ::flock(m_lock.get(), LOCK_EX | LOCK_NB);
}

AtomicOutput::~AtomicOutput()
{
    m_lock = Descriptor(); // first, as NFS cannot remove a folder that holds an open file
    if (!m_isKept) {
        discardWorkspace(m_workspace, m_target);
    }
}

std::unique_ptr<AtomicOutput> AtomicOutput::join(fs::path target, fs::path workspace)
{
    Descriptor lock = openLock(workspace, 0);
    if (!lock.valid() || (::flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)) {
        return nullptr;
    }
    std::unique_ptr<AtomicOutput> output(new AtomicOutput);
    output->m_target = std::move(target);
    output->m_workspace = std::move(workspace);
    output->m_lock = std::move(lock);
    output->m_isKept = true;
    return output;
}

fs::path AtomicOutput::draft() const
{
    return m_workspace / "new";
}

void AtomicOutput::commit(bool replace, bool sync)
{
    m_isKept = false;
    const bool isFolder = fs::is_directory(draft());
    if (std::error_code ignored; replace && fs::exists(m_target, ignored)) { // what was private stays private
        fs::permissions(draft(), fs::status(m_target, ignored).permissions() | fs::perms::owner_write, ignored);
    }
    if (sync && isFolder) {
        syncFolder(draft(), m_target);
    }
    if (replace && isFolder && occupied(m_target)) {
        replaceFolder();
    } else if (replace) {
        renameOrThrow(draft(), m_target, m_target);
    } else if (!renameWith(Renaming::NoReplace, draft(), m_target)) {
        if (occupied(m_target)) {
            throw systemError(m_target, "put the new one in place", EEXIST);
        }
        renameOrThrow(draft(), m_target, m_target);
    }
    if (sync) {
        syncFolder(folderOf(m_target), m_target);
    }
}

void AtomicOutput::replaceFolder()
{
    if (!renameWith(Renaming::Exchange, draft(), m_target)) {
        renameOrThrow(m_target, m_workspace / "old", m_target);
        renameOrThrow(draft(), m_target, m_target);
    }
}

std::vector<fs::path> workspacesOf(const fs::path& target)
{
    const std::string prefix = workspacePrefix(target);
    std::vector<fs::path> workspaces;
    std::error_code unlistable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folderOf(target), unlistable)) {
        const std::string name = entry.path().filename();
        if (name.starts_with(prefix) && name.size() == prefix.size() + uniqueSuffix.size() &&
            !entry.is_symlink(unlistable)) {
            workspaces.push_back(entry.path());
        }
    }
    return workspaces;
}

void recoverOutput(const fs::path& target)
{
    for (const fs::path& workspace : workspacesOf(target)) {
        const bool abandoned = ::flock(openLock(workspace, 0).get(), LOCK_EX | LOCK_NB) == 0;
        if (abandoned) {
            discardWorkspace(workspace, target);
        } else {
            ::rmdir(workspace.c_str()); // empty if its writer was killed before it took the lock
        }
    }
}

void writeFileAtomically(const fs::path& target, std::string_view bytes, bool replace)
{
    AtomicOutput output(target);
    OutputFile file(output.draft(), target);
    file.write(0, std::as_bytes(std::span(bytes)));
    file.close(true);
    output.commit(replace, true);
}

} // namespace ckptscope
