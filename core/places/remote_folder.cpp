// A Store as the Folder that readers know.

#include "core/io/lazy.h"
#include "core/io/parallel.h"
#include "core/places/remote_file.h"

#include <algorithm>
#include <cerrno>

namespace ckptscope {
namespace {

std::string parentOf(const std::string& path)
{
    const size_t slash = path.rfind('/');
    return path.substr(0, slash == std::string::npos ? 0 : slash);
}

std::string lastPartOf(const std::string& path)
{
    return path.substr(path.rfind('/') + 1);
}

/// Of many files, as those of ranks, the first has the names and the others little. Together they should fit into what
/// ssh has in flight.
int64_t headLengthOf(size_t file, size_t files)
{
    constexpr int64_t usual = RemoteFile::headLength;
    constexpr size_t few = 12;
    return files <= few ? usual : file == 0 ? 4 * usual : std::max<int64_t>(usual * few / files, usual / 8);
}

/// Each value is worked out once, and those of different paths side by side.
template <typename Value>
class ByPath {
public:
    const Value& get(const std::string& path, std::function<Value()> compute)
    {
        std::unique_lock lock(m_mutex);
        std::unique_ptr<const Lazy<Value>>& lazy = m_values[path];
        if (!lazy) {
            lazy = std::make_unique<Lazy<Value>>(std::move(compute));
        }
        lock.unlock();
        return lazy->get();
    }

    bool wasAskedFor(const std::string& path)
    {
        const std::scoped_lock lock(m_mutex);
        return m_values.contains(path);
    }

private:
    std::mutex m_mutex;
    std::map<std::string, std::unique_ptr<const Lazy<Value>>> m_values;
};

/// All that is known of a store since a place in it was opened.
class RemoteTree {
public:
    struct Listing {
        std::map<std::string, RemoteEntry> entries{};
        std::optional<Error> refusal{};
    };

    RemoteTree(StorePtr store, RemotePlace place) : m_store(std::move(store)), m_place(std::move(place)) {}

    std::string textOf(const std::string& path) const { return m_place.at(path).text(); }

    const Listing& listing(const std::string& path)
    {
        return m_listings.get(path, [this, path] {
            Listing listing;
            try {
                for (RemoteEntry& entry : m_store->list(path)) {
                    // A name from a server may become that of a file in an export.
                    if (staysInside(entry.name) && entry.name != "." && entry.name.find('/') == std::string::npos) {
                        RemoteEntry& known = listing.entries[entry.name];
                        known = known.kind == EntryKind::File && known.size > 0 ? known : entry;
                    }
                }
            } catch (const Error& error) {
                listing.refusal = error;
            }
            return listing;
        });
    }

    /// A folder is not listed for one name, since it may be huge, or closed to listing.
    RemoteEntry entryAt(const std::string& path)
    {
        if (path.empty()) {
            return {.kind = EntryKind::Folder};
        }
        const std::string parent = parentOf(path);
        if (!isListed(parent)) {
            if (!parent.empty() && isListed(parentOf(parent)) && entryAt(parent).kind != EntryKind::Folder) {
                return {};
            }
            if (const auto& found = m_found.get(path, [this, path] { return m_store->find(path); })) {
                return *found;
            }
        }
        const Listing& around = listing(parent);
        const auto found = around.entries.find(lastPartOf(path));
        return found == around.entries.end() ? RemoteEntry{.refusal = around.refusal} : found->second;
    }

    SourcePtr fileAt(const std::string& path)
    {
        return m_files.get(path, [this, path]() -> SourcePtr {
            const RemoteEntry entry = entryAt(path);
            if (entry.kind == EntryKind::Folder) {
                throw Error(ErrorKind::NotACheckpoint, textOf(path), "it is not a regular file",
                            "Give the path of a file");
            }
            if (entry.kind == EntryKind::Absent || entry.refusal) {
                throw whyAbsent(path, entry);
            }
            const SourcePtr copy = m_store->localCopy(path, entry);
            return copy ? copy
                        : std::make_shared<RemoteFile>(textOf(path), entry, m_store->open(path, entry),
                                                       std::bind_front(&Store::markOf, m_store, path, entry));
        });
    }

    Error whyAbsent(const std::string& path, const RemoteEntry& entry) const
    {
        return entry.refusal.value_or(systemError(textOf(path), "open it", ENOENT));
    }

private:
    bool isListed(const std::string& path) { return m_listings.wasAskedFor(path) && !listing(path).refusal; }

    StorePtr m_store;
    RemotePlace m_place;
    ByPath<Listing> m_listings;
    ByPath<std::optional<RemoteEntry>> m_found;
    ByPath<SourcePtr> m_files;
};

class RemoteFolder : public Folder {
public:
    RemoteFolder(std::shared_ptr<RemoteTree> tree, std::string path) : m_tree(std::move(tree)), m_path(std::move(path))
    {
    }

    std::string pathOf(std::string_view name) const override { return m_tree->textOf(joinedPath(m_path, name)); }
    std::string name() const override { return lastPartOf(m_path); }

    std::vector<std::string> list() const override
    {
        const RemoteTree::Listing& listing = m_tree->listing(m_path);
        if (listing.refusal) {
            throw Error(*listing.refusal);
        }
        std::vector<std::string> names;
        std::ranges::transform(listing.entries, std::back_inserter(names), [](const auto& each) { return each.first; });
        return names;
    }

    EntryKind kindOf(std::string_view name) const override { return m_tree->entryAt(joinedPath(m_path, name)).kind; }
    SourcePtr open(std::string_view name) const override { return m_tree->fileAt(joinedPath(m_path, name)); }
    FolderPtr child(std::string_view name) const override
    {
        return std::make_shared<RemoteFolder>(m_tree, joinedPath(m_path, name));
    }
    FolderPtr parent() const override
    {
        return m_path.empty() ? nullptr : std::make_shared<RemoteFolder>(m_tree, parentOf(m_path));
    }
    unsigned readers() const override { return RemoteFile::inFlight; }

    void lookAhead(const std::vector<std::string>& names) const override
    {
        constexpr size_t mostFiles = 2048; // more would push the first out of memory again
        parallelFor(2 * std::min(names.size(), mostFiles), 3 * readers(), [&](size_t index, unsigned /*thread*/) {
            const std::string path = joinedPath(m_path, names[index / 2]);
            const EntryKind kind = m_tree->entryAt(path).kind;
            try {
                if (kind == EntryKind::Folder) {
                    m_tree->listing(path);
                } else if (const auto file = kind == EntryKind::File
                                                 ? std::dynamic_pointer_cast<const RemoteFile>(m_tree->fileAt(path))
                                                 : nullptr) {
                    const int64_t length = headLengthOf(index / 2, names.size());
                    index % 2 == 0 ? file->loadHead(length) : file->loadTail(length / 2);
                }
            } catch (const Error&) {
                return; // whoever opens it hears why
            }
        });
    }

private:
    std::shared_ptr<RemoteTree> m_tree;
    std::string m_path;
};

} // namespace

Location locateIn(StorePtr store, const RemotePlace& place)
{
    const auto tree = std::make_shared<RemoteTree>(std::move(store), place);
    const std::string& path = place.path;
    // Both at once, since most places are folders.
    RemoteEntry entry;
    parallelFor(2, 2, [&](size_t question, unsigned /*thread*/) {
        if (question == 0) {
            entry = tree->entryAt(path);
        } else {
            tree->listing(path);
        }
    });
    const RemoteTree::Listing& listing = tree->listing(path);
    if (entry.kind == EntryKind::File && (entry.size > 0 || listing.entries.empty())) {
        return {std::make_shared<RemoteFolder>(tree, parentOf(path)), lastPartOf(path)};
    }
    if (listing.refusal) {
        throw entry.kind == EntryKind::Folder ? *listing.refusal : tree->whyAbsent(path, entry);
    }
    return {std::make_shared<RemoteFolder>(tree, path), {}};
}

} // namespace ckptscope
