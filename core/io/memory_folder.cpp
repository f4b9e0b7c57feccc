#include "core/io/memory_folder.h"

#include "core/io/error.h"

#include <cerrno>
#include <set>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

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
        for (auto file = m_files->lower_bound(prefix); file != m_files->end() && file->first.starts_with(prefix);
             ++file) {
            names.insert(file->first.substr(prefix.size(), file->first.find('/', prefix.size()) - prefix.size()));
        }
        return {names.begin(), names.end()};
    }

    EntryKind kindOf(std::string_view name) const override
    {
        if (m_files->contains(pathOf(name))) {
            return EntryKind::File;
        }
        const std::string prefix = fs::path(pathOf(name)) / "";
        const auto first = m_files->lower_bound(prefix);
        return first != m_files->end() && first->first.starts_with(prefix) ? EntryKind::Folder : EntryKind::Absent;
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

} // namespace

FolderPtr folderOfSources(std::string path, const std::map<std::string, SourcePtr>& files)
{
    auto sources = std::make_shared<MemoryFolder::Files>();
    for (const auto& [name, source] : files) {
        sources->emplace(fs::path(path) / name, source);
    }
    return std::make_shared<MemoryFolder>(std::move(path), std::move(sources));
}

FolderPtr memoryFolder(std::string path, std::map<std::string, std::string> files)
{
    std::map<std::string, SourcePtr> sources;
    for (auto& [name, bytes] : files) {
        sources[name] = memorySource(fs::path(path) / name, std::move(bytes));
    }
    return folderOfSources(std::move(path), sources);
}

} // namespace ckptscope
