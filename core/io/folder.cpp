#include "core/io/folder.h"

#include "core/io/lazy.h"
#include "core/io/parallel.h"

#include <algorithm>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

class ListedFolder : public Folder {
public:
    ListedFolder(FolderPtr folder, std::function<std::vector<std::string>(const Folder&)> list)
        : m_folder(std::move(folder)), m_names([this, list = std::move(list)] { return list(*m_folder); })
    {
    }

    std::vector<std::string> list() const override { return m_names.get(); }
    std::string pathOf(std::string_view name) const override { return m_folder->pathOf(name); }
    std::string name() const override { return m_folder->name(); }
    EntryKind kindOf(std::string_view name) const override { return m_folder->kindOf(name); }
    SourcePtr open(std::string_view name) const override { return m_folder->open(name); }
    FolderPtr child(std::string_view name) const override { return m_folder->child(name); }
    FolderPtr parent() const override { return m_folder->parent(); }
    void lookAhead(const std::vector<std::string>& names) const override { m_folder->lookAhead(names); }
    unsigned readers() const override { return m_folder->readers(); }

private:
    FolderPtr m_folder;
    Lazy<std::vector<std::string>> m_names;
};

class UnopenedFile : public ByteSource {
public:
    UnopenedFile(const FolderPtr& folder, const std::string& name)
        : m_path(folder->pathOf(name)), m_file([folder, name] { return folder->open(name); })
    {
    }

    const std::string& name() const override { return m_path; }
    int64_t size() const override { return m_file.get()->size(); }
    std::string version() const override { return m_file.get()->version(); }
    void expect(int64_t offset, int64_t length, ReadPlan& plan) const override
    {
        m_file.get()->expect(offset, length, plan);
    }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override { m_file.get()->read(offset, out); }

    std::string m_path;
    Lazy<SourcePtr> m_file;
};

} // namespace

unsigned Folder::readers() const
{
    return defaultThreadCount();
}

SourcePtr unopenedFile(const FolderPtr& folder, const std::string& name)
{
    return std::make_shared<UnopenedFile>(folder, name);
}

FolderPtr listedOnce(FolderPtr folder)
{
    return std::make_shared<ListedFolder>(std::move(folder), &Folder::list);
}

FolderPtr withListing(FolderPtr folder, std::function<std::vector<std::string>(const Folder&)> list)
{
    return std::make_shared<ListedFolder>(std::move(folder), std::move(list));
}

bool staysInside(std::string_view name)
{
    const fs::path path(name);
    return !name.empty() && name.find('\0') == std::string_view::npos && path.is_relative() &&
           std::ranges::none_of(path, [](const fs::path& part) { return part == ".."; });
}

} // namespace ckptscope
