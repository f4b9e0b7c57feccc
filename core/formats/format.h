#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// A file or a folder that each format is asked about in turn. What one of them reads of it is kept for the next.
class Candidate {
public:
    explicit Candidate(const Location& location);
    /// A file with no folder around it.
    explicit Candidate(SourcePtr source) : m_source(std::move(source)) {}

    bool isFolder() const { return !m_source; }
    /// The folder itself, or the one that holds the file. It is listed only once.
    const FolderPtr& folder() const { return m_folder; }

    /// Null for a folder.
    const SourcePtr& source() const { return m_source; }
    /// A file's first few hundred bytes. A folder has none.
    const std::string& head() const;
    /// The whole file as UTF-8 if it starts like JSON, and otherwise nothing.
    const std::string& jsonText() const;

private:
    FolderPtr m_folder;
    SourcePtr m_source;
    mutable std::optional<std::string> m_head;
    mutable std::optional<std::string> m_jsonText;
};

/// All that the rest of ckptscope knows about a format. Any of the functions may be left out.
struct Format {
    /// For Contents::formatId.
    std::string_view id;
    /// What people call it.
    std::string_view name;
    /// Of the files that one would pick to open it, such as ".pt". Detection never goes by these.
    std::vector<std::string_view> endings{};
    /// Whether one file has all of its tensors, so that it can also serve as a shard or as a rank's file.
    bool isTensorFile = false;

    bool (*claims)(const Candidate& candidate) = nullptr;
    /// Reads no values. `useMasters` is as in OpenOptions.
    Contents (*read)(const Candidate& candidate, bool useMasters) = nullptr;
    /// For a format that shows only in what a file holds. It sees each file that was read, and may change the result.
    void (*review)(const Location& file, Contents& contents) = nullptr;

    /// A regular expression for the names of its files that opening may pass over. No output may replace them.
    std::string_view ownFiles{};
    /// Whether every .pt file in its folder is part of the checkpoint, and so has its health checked.
    bool ownsFolder = false;
    /// The folder of the checkpoint, if the user has pointed at a part of it. Otherwise null.
    FolderPtr (*wholeOf)(const Location& part) = nullptr;
    /// The file to open for a folder that no format claims.
    std::optional<std::string> (*fileIn)(const Folder& folder) = nullptr;
    /// Another file to open in the place of this one, such as the index of a shard.
    std::optional<std::string> (*standIn)(const Folder& folder, const std::string& file) = nullptr;
    /// For a file that only wraps a checkpoint, where that lies within it.
    std::optional<Location> (*inside)(const Candidate& file) = nullptr;
};

/// Whether the first bytes of a file could be those of a JSON object.
bool startsLikeJson(const std::string& head);

} // namespace ckptscope
