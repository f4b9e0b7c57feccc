#include "core/io/platform/local_folder.h"

#include "core/io/error.h"
#include "core/io/platform/local_file.h"

#include <algorithm>
#include <cerrno>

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
        std::error_code failure;
        const fs::file_status status = fs::status(pathOf(name), failure);
        if (!fs::exists(status)) {
            const bool isClosedLink = failure == std::errc::permission_denied && fs::is_symlink(pathOf(name), failure);
            return isClosedLink ? kindOfClosedLink(name) : EntryKind::Absent;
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

} // namespace

EntryKind kindOfClosedLink(std::string_view name)
{
    const bool isLikeStep =
        name.find('.') == std::string_view::npos && name.find_first_of("0123456789") != std::string_view::npos;
    return isLikeStep ? EntryKind::Folder : EntryKind::File;
}

Location locateLocally(const fs::path& path)
{
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (fs::is_directory(status)) {
        return {std::make_shared<LocalFolder>(path.has_filename() ? path : path.parent_path()), {}};
    }
    if (fs::exists(status)) {
        return {std::make_shared<LocalFolder>(path.parent_path()), path.filename()};
    }
    if (std::error_code ignored; failure != std::errc::permission_denied && fs::is_symlink(path, ignored)) {
        throw Error(ErrorKind::NotFound, path, "it is a link to a file that is absent", "Download the file again");
    }
    throw systemError(path, "open it", failure ? failure.value() : ENOENT);
}

} // namespace ckptscope
