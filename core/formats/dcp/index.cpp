#include "core/formats/dcp/index.h"

#include "core/formats/dcp/listing.h"
#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/state_dict.h"
#include "core/io/checked.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::dcp {
namespace {

/// One `.metadata`, or with use_collectives=False one `__RANK.metadata` for each rank.
std::vector<std::string> indexNames(const Folder& folder)
{
    if (folder.hasFile(".metadata")) {
        return {".metadata"};
    }
    std::vector<std::string> names = folder.list();
    std::erase_if(names,
                  [](const std::string& name) { return !name.starts_with("__") || !name.ends_with(".metadata"); });
    if (names.empty()) {
        throw Error(ErrorKind::NotFound, folder.path(),
                    "it has .distcp files but no .metadata, which alone holds the names and shapes",
                    "That file is hidden, so `cp dir/*` leaves it behind; it is also written last, so the save may not "
                    "have finished");
    }
    std::ranges::sort(names, naturalLess);
    return names;
}

/// The items of one index. Each of a million pieces refers to this by a number, and copies nothing from it.
struct StoredItems {
    std::vector<std::string> names;
    std::vector<std::shared_ptr<DataFile>> files;
    std::vector<Listing::Item> items;

    const std::string& nameOf(size_t item) const { return names[items[item].name]; }
    DataFile& fileOf(size_t item) const { return *files[items[item].file]; }
    const Place& placeOf(size_t item) const { return items[item].place; }
    int64_t endOf(size_t item) const { return checkedAdd(placeOf(item).offset, placeOf(item).length); }
};

class IndexReader {
public:
    IndexReader(FolderPtr folder, bool listsChunks) : m_folder(std::move(folder)), m_listsChunks(listsChunks) {}

    Index run()
    {
        for (const std::string& name : indexNames(*m_folder)) {
            const SourcePtr source = m_index.contents.files.emplace_back(m_folder->open(name));
            try {
                add(readListing(*source, m_usage));
            } catch (const Error& error) {
                throw error.in(source->name());
            }
        }
        for (auto& [entry, tensor] : m_tensors) {
            m_index.entries[entry].node = tensorNode({}, assemble(std::move(tensor), m_index.entries[entry]));
        }
        std::vector<std::string> absent;
        for (const auto& [name, file] : m_files) {
            m_index.contents.files.push_back(file->source());
            if (!m_folder->hasFile(name)) {
                absent.push_back(name);
            }
        }
        if (!absent.empty()) {
            m_index.contents.addFault("These data files are absent, so their tensors cannot be exported: " +
                                      listSome(absent));
        }
        requireEveryIndex();
        m_index.contents.format = "DCP, " + counted(std::ssize(m_files), "file");
        return std::move(m_index);
    }

private:
    using StoredPtr = std::shared_ptr<const StoredItems>;

    struct PartialTensor {
        DType dtype = DType::Unknown;
        Shape shape;
        /// Several may have one start, since ranks with indexes of their own each list what is replicated.
        std::vector<Piece> chunks;
        std::string flaw;
    };

    /// Where each rank has an index of its own, whatever only one rank saved is lost with that index.
    void requireEveryIndex()
    {
        for (const std::string& name : m_folder->hasFile(".metadata") ? std::vector<std::string>() : m_folder->list()) {
            const std::string index = name.substr(0, name.find('_', 2)) + ".metadata";
            if (name.starts_with("__") && name.ends_with("_0.distcp") && !m_folder->hasFile(index)) {
                m_index.contents.addDoubt(
                    fmt::format("{} is absent, so any tensor that only {} holds is left out", index, name));
            }
        }
    }

    Tensor assemble(PartialTensor tensor, Entry& entry) const
    {
        static const std::string whyNot = "ranks saved different values for the same part of it";
        if (!std::ranges::is_sorted(tensor.chunks, {}, &Piece::start)) {
            std::ranges::stable_sort(tensor.chunks, {}, &Piece::start);
        }
        const bool takesFirst = isKeptPerRank(entry.name);
        std::vector<Piece> pieces;
        pieces.reserve(tensor.chunks.size());
        std::vector<Tensor> copies;
        for (auto chunk = tensor.chunks.begin(); chunk != tensor.chunks.end(); copies.clear()) {
            Shape start = std::move(chunk->start);
            do {
                copies.push_back(std::move(chunk->tensor));
                ++chunk;
            } while (chunk != tensor.chunks.end() && chunk->start == start);
            pieces.push_back({std::move(start),
                              takesFirst ? copies.front() : comparedOnReading(copies, Likeness::LastBits, whyNot)});
            if (m_listsChunks) {
                entry.chunks.push_back(copies.front()->shape());
            }
        }
        return tensor.flaw.empty() ? assembled(tensor.dtype, tensor.shape, std::move(pieces))
                                   : absentTensor(tensor.dtype, tensor.shape, Presence::Unreadable, tensor.flaw);
    }

    void add(Listing listing)
    {
        const StoredPtr stored = takeItems(listing);
        for (Listing::Described& described : listing.entries) {
            const auto [known, isNew] = m_numbers.emplace(described.name, m_index.entries.size());
            if (isNew) {
                m_index.entries.push_back({described.name, std::move(described.path)});
            }
            if (!described.flaw.empty()) {
                m_tensors[known->second].flaw = described.flaw;
            } else if (!described.isValue) {
                addChunks(m_tensors[known->second], std::move(described), stored);
            } else if (described.item) {
                m_index.entries[known->second].node = deferredNode(
                    [stored, item = *described.item] { return stored->fileOf(item).readValue(stored->placeOf(item)); });
            }
        }
    }

    StoredPtr takeItems(Listing& listing)
    {
        std::vector<std::shared_ptr<DataFile>> files;
        for (const std::string& name : listing.files) {
            std::shared_ptr<DataFile>& file = m_files[name];
            file = file ? file : std::make_shared<DataFile>(m_folder, name);
            files.push_back(file);
        }
        auto stored = std::make_shared<const StoredItems>(
            StoredItems{std::move(listing.names), std::move(files), std::move(listing.items)});
        std::vector<InnerArchive>& archives = m_index.contents.innerArchives;
        archives.reserve(stored->items.size());
        for (size_t item = 0; item < stored->items.size(); ++item) {
            archives.push_back({stored->fileOf(item).source(), stored->endOf(item), stored->nameOf(item),
                                [stored, item] { return stored->fileOf(item).open(stored->placeOf(item)); }});
        }
        return stored;
    }

    static void addChunks(PartialTensor& tensor, Listing::Described described, const StoredPtr& stored)
    {
        if (described.dtype == DType::Unknown) {
            tensor.flaw = "its element type is unknown";
        } else if (tensor.dtype != DType::Unknown &&
                   (described.dtype != tensor.dtype || described.shape != tensor.shape)) {
            tensor.flaw = "the ranks' indexes disagree on its shape or type";
        }
        tensor.dtype = described.dtype;
        tensor.shape = std::move(described.shape);
        for (Listing::Chunk& chunk : described.chunks) {
            const size_t item = chunk.item;
            const auto find = [stored, item] {
                return stored->fileOf(item).readChunk(stored->placeOf(item), stored->nameOf(item));
            };
            tensor.chunks.push_back({std::move(chunk.start),
                                     deferredTensor(tensor.dtype, std::move(chunk.size), stored->fileOf(item).source(),
                                                    stored->placeOf(item).offset, stored->endOf(item), find)});
        }
    }

    FolderPtr m_folder;
    /// Only Megatron needs the shapes of the chunks, of which there may be millions.
    bool m_listsChunks;
    Index m_index;
    IndexUsage m_usage;
    std::unordered_map<std::string, size_t> m_numbers;
    std::map<size_t, PartialTensor> m_tensors;
    std::map<std::string, std::shared_ptr<DataFile>> m_files;
};

/// Nests entries that share their first `depth` keys.
void nest(Node& parent, const std::vector<Entry*>& entries, size_t depth)
{
    std::unordered_map<std::string_view, std::vector<Entry*>> scopes;
    for (Entry* entry : entries) {
        if (entry->path.size() > depth + 1) {
            scopes[entry->path[depth]].push_back(entry);
        }
    }
    for (Entry* entry : entries) {
        const std::string& name = entry->path[depth];
        if (entry->path.size() == depth + 1) {
            parent.children.push_back(std::move(entry->node));
            parent.children.back().name = name;
        } else if (scopes[name].front() == entry) {
            nest(parent.children.emplace_back(dictNode(name)), scopes[name], depth + 1);
        }
    }
}

} // namespace

bool isCheckpointFile(const std::string& name)
{
    return name.ends_with(".distcp") || name == ".metadata" || (name.starts_with("__") && name.ends_with(".metadata"));
}

bool isCheckpointFolder(const Folder& folder)
{
    const std::vector<std::string> names = folder.list();
    // The Hugging Face writer can leave a .metadata beside its safetensors files.
    const bool hasSafetensors =
        std::ranges::any_of(names, [](const std::string& name) { return name.ends_with(".safetensors"); });
    return std::ranges::any_of(names, [&](const std::string& name) {
        return isCheckpointFile(name) && (!hasSafetensors || name.ends_with(".distcp")) && folder.hasFile(name);
    });
}

Index readIndex(const FolderPtr& folder)
{
    return IndexReader(folder, true).run();
}

Contents read(const FolderPtr& folder)
{
    Index index = IndexReader(folder, false).run();
    std::vector<Entry*> entries;
    std::ranges::transform(index.entries, std::back_inserter(entries), [](Entry& entry) { return &entry; });
    index.contents.tree = dictNode();
    nest(index.contents.tree, entries, 0);
    addSideFile(*folder, "meta.pt", index.contents); // where Lightning keeps the epoch and the hyperparameters
    return std::move(index.contents);
}

} // namespace ckptscope::dcp
