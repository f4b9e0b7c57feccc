#include "core/io/folder.h"

#include "core/io/error.h"
#include "core/io/lazy.h"
#include "core/io/local_file.h"

#include <algorithm>
#include <cerrno>
#include <set>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

class LocalFolder : public Folder {
public:
    explicit LocalFolder(fs::path path) : m_path(std::move(path)) {}

    std::string pathOf(std::string_view name) const override
    {
        if (name.empty()) {
            return m_path.empty() ? "." : m_path;
        }
        return m_path / name;
    }

    std::string name() const override
    {
        return hasPlainName() ? m_path.filename() : fs::weakly_canonical(fs::absolute(path())).filename();
    }

    std::vector<std::string> list() const override
    {
        std::vector<std::string> names;
        std::error_code failure;
        for (fs::directory_iterator entry(path(), failure); !failure && entry != end(entry); entry.increment(failure)) {
            names.push_back(entry->path().filename());
        }
        if (failure) {
            throw systemError(path(), "list it", failure.value());
        }
        std::ranges::sort(names);
        return names;
    }

    EntryKind kindOf(std::string_view name) const override
    {
        std::error_code ignored;
        const fs::file_status status = fs::status(pathOf(name), ignored);
        if (!fs::exists(status)) {
            return EntryKind::Absent;
        }
        return fs::is_directory(status) ? EntryKind::Folder : EntryKind::File;
    }

    SourcePtr open(std::string_view name) const override { return openLocalFile(pathOf(name)); }
    FolderPtr child(std::string_view name) const override { return std::make_shared<LocalFolder>(m_path / name); }

    FolderPtr parent() const override
    {
        if (m_path == "/") {
            return nullptr;
        }
        return std::make_shared<LocalFolder>(hasPlainName() ? m_path.parent_path() : m_path / "..");
    }

private:
    bool hasPlainName() const { return m_path.has_filename() && m_path.filename() != "." && m_path.filename() != ".."; }

    fs::path m_path;
};

class MemoryFolder : public Folder {
public:
    using Files = std::map<std::string, SourcePtr, std::less<>>;

    MemoryFolder(fs::path path, std::shared_ptr<const Files> files) : m_path(std::move(path)), m_files(std::move(files))
    {
    }

    std::string pathOf(std::string_view name) const override { return name.empty() ? m_path : m_path / name; }
    std::string name() const override { return m_path.filename(); }

    std::vector<std::string> list() const override
    {
        const std::string prefix = m_path / "";
        std::set<std::string> names;
        for (const auto& [path, source] : *m_files) {
            if (path.starts_with(prefix)) {
                names.insert(path.substr(prefix.size(), path.find('/', prefix.size()) - prefix.size()));
            }
        }
        return {names.begin(), names.end()};
    }

    EntryKind kindOf(std::string_view name) const override
    {
        if (m_files->contains(pathOf(name))) {
            return EntryKind::File;
        }
        return child(name)->list().empty() ? EntryKind::Absent : EntryKind::Folder;
    }

    SourcePtr open(std::string_view name) const override
    {
        const auto found = m_files->find(pathOf(name));
        if (found == m_files->end()) {
            throw systemError(pathOf(name), "open it", ENOENT);
        }
        return found->second;
    }

    FolderPtr child(std::string_view name) const override
    {
        return std::make_shared<MemoryFolder>(pathOf(name), m_files);
    }

    FolderPtr parent() const override
    {
        return m_path.has_parent_path() ? std::make_shared<MemoryFolder>(m_path.parent_path(), m_files) : nullptr;
    }

private:
    fs::path m_path;
    std::shared_ptr<const Files> m_files;
};

class UnopenedFile : public ByteSource {
public:
    UnopenedFile(const FolderPtr& folder, const std::string& name)
        : m_path(folder->pathOf(name)), m_file([folder, name] { return folder->open(name); })
    {
    }

    const std::string& name() const override { return m_path; }
    int64_t size() const override { return m_file.get()->size(); }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override { m_file.get()->read(offset, out); }

    std::string m_path;
    Lazy<SourcePtr> m_file;
};

} // namespace

SourcePtr unopenedFile(const FolderPtr& folder, const std::string& name)
{
    return std::make_shared<UnopenedFile>(folder, name);
}

Location locate(const fs::path& path)
{
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (fs::is_directory(status)) {
        return {std::make_shared<LocalFolder>(path.has_filename() ? path : path.parent_path()), {}};
    }
    if (fs::exists(status)) {
        return {std::make_shared<LocalFolder>(path.parent_path()), path.filename()};
    }
    if (std::error_code ignored; fs::is_symlink(path, ignored)) {
        throw Error(ErrorKind::NotFound, path, "it is a link to a file that is absent", "Download the file again");
    }
    throw systemError(path, "open it", failure ? failure.value() : ENOENT);
}

FolderPtr memoryFolder(std::string path, std::map<std::string, std::string> files)
{
    auto sources = std::make_shared<MemoryFolder::Files>();
    for (auto& [name, bytes] : files) {
        const std::string fullPath = fs::path(path) / name;
        sources->emplace(fullPath, memorySource(fullPath, std::move(bytes)));
    }
    return std::make_shared<MemoryFolder>(std::move(path), std::move(sources));
}

bool staysInside(std::string_view name)
{
    const fs::path path(name);
    return !name.empty() && name.find('\0') == std::string_view::npos && path.is_relative() &&
           std::ranges::none_of(path, [](const fs::path& part) { return part == ".."; });
}

} // namespace ckptscope
