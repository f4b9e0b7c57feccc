#pragma once

#include "core/io/byte_source.h"

#include <filesystem>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

namespace ckptscope {

class Folder;
using FolderPtr = std::shared_ptr<const Folder>;

enum class EntryKind { Absent, File, Folder };

/// With ByteSource, all that a reader knows of where files live. Names may be relative paths.
class Folder {
public:
    virtual ~Folder() = default;

    /// The path to show to the user, of an entry or (for an empty name) of the folder.
    virtual std::string pathOf(std::string_view name) const = 0;
    /// The folder's own name, even where its path is ".".
    virtual std::string name() const = 0;
    /// Sorted.
    virtual std::vector<std::string> list() const = 0;
    /// Follows links: a dangling one is absent.
    virtual EntryKind kindOf(std::string_view name) const = 0;
    virtual SourcePtr open(std::string_view name) const = 0;
    virtual FolderPtr child(std::string_view name) const = 0;
    /// Null at the top.
    virtual FolderPtr parent() const = 0;
    /// A hint that these files are about to be opened, and these folders listed. A distant store asks for all at once.
    virtual void lookAhead(const std::vector<std::string>& /*names*/) const {}
    /// How many threads should open its files side by side.
    virtual unsigned readers() const;

    std::string path() const { return pathOf({}); }
    bool hasFile(std::string_view name) const { return kindOf(name) == EntryKind::File; }
    bool hasFolder(std::string_view name) const { return kindOf(name) == EntryKind::Folder; }
};

/// A file in a folder, or the folder itself if `file` is empty.
struct Location {
    FolderPtr folder;
    std::string file;

    std::string path() const { return folder->pathOf(file); }
};

/// Of a local path or any other place, such as s3://bucket/run. It does not resolve links: in the Hub's cache, a
/// shard's siblings lie beside the link and not beside its target.
Location locate(const std::filesystem::path& path);

/// Opens the file when its size or its bytes are first asked for.
SourcePtr unopenedFile(const FolderPtr& folder, const std::string& name);

/// The same folder, which is listed only the first time that its list is asked for.
FolderPtr listedOnce(FolderPtr folder);
/// Likewise, with the list that `list` makes of it.
FolderPtr withListing(FolderPtr folder, std::function<std::vector<std::string>(const Folder&)> list);

FolderPtr memoryFolder(std::string path, std::map<std::string, std::string> files);

/// Whether a name that was read from a file can be opened without leaving the folder.
bool staysInside(std::string_view name);

} // namespace ckptscope
