#include "core/formats/dcp/index.h"

#include "core/formats/dcp/data_file.h"
#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/state_dict.h"
#include "core/formats/torch/pickle_text.h"
#include "core/formats/torch/torch_tensors.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/pickle/reader.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::dcp {
namespace {

using pickle::Kind;
using pickle::Object;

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

class IndexReader {
public:
    explicit IndexReader(FolderPtr folder) : m_folder(std::move(folder)) {}

    Index run()
    {
        for (const std::string& name : indexNames(*m_folder)) {
            const SourcePtr source = m_index.contents.files.emplace_back(m_folder->open(name));
            try {
                add(*pickle::read(*source).root);
            } catch (const Error& error) {
                throw error.in(source->name());
            }
        }
        for (auto& [entry, tensor] : m_tensors) {
            m_index.entries[entry].node = tensorNode({}, assemble(tensor, m_index.entries[entry]));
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
    struct Stored {
        std::shared_ptr<DataFile> file;
        Place place;
    };

    struct PartialTensor {
        DType dtype = DType::Unknown;
        Shape shape;
        /// By start, since ranks with indexes of their own each list what is replicated.
        std::map<Shape, std::vector<Tensor>> chunks;
        std::string flaw;
    };

    /// By name and chunk offsets, which a value that is no tensor lacks.
    using Places = std::map<std::pair<std::string, Shape>, Stored>;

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

    static Tensor assemble(const PartialTensor& tensor, Entry& entry)
    {
        std::vector<Piece> pieces;
        for (const auto& [start, copies] : tensor.chunks) {
            pieces.push_back({start, isKeptPerRank(entry.name)
                                         ? copies.front()
                                         : comparedOnReading(copies, Likeness::LastBits,
                                                             "ranks saved different values for the same part of it")});
            entry.chunks.push_back(copies.front()->shape());
        }
        return tensor.flaw.empty() ? assembled(tensor.dtype, tensor.shape, std::move(pieces))
                                   : absentTensor(tensor.dtype, tensor.shape, Presence::Unreadable, tensor.flaw);
    }

    void add(const Object& metadata)
    {
        const Object& entries = metadata.attribute("state_dict_metadata");
        if (!entries.is(Kind::Dict)) {
            throw damaged({}, "it is not the index of a distributed checkpoint");
        }
        const Places places = placesOf(metadata.attribute("storage_data"));
        std::unordered_map<std::string_view, const Object*> paths;
        for (const auto& [name, path] : metadata.attribute("planner_data").entries) {
            paths[name->text] = path;
        }
        for (const auto& [key, description] : entries.entries) {
            const auto [known, isNew] = m_numbers.emplace(key->text, m_index.entries.size());
            if (isNew) {
                m_index.entries.push_back({key->text, pathOf(key->text, paths[key->text])});
            }
            if (description->shortName() == "TensorStorageMetadata") {
                addChunks(known->second, *description, places);
            } else if (description->shortName() != "BytesStorageMetadata") {
                m_tensors[known->second].flaw =
                    fmt::format("it is stored as a {}, which ckptscope does not know", description->fullName());
            } else if (const auto stored = places.find({key->text, {}}); stored != places.end()) {
                m_index.entries[known->second].node =
                    deferredNode([item = stored->second] { return item.file->readValue(item.place); });
            }
        }
    }

    /// A dot in a name may be part of it, so only the recorded path gives the nesting.
    static std::vector<std::string> pathOf(const std::string& name, const Object* recorded)
    {
        if (!recorded || recorded->items.empty() || std::ssize(recorded->items) > limits::nesting) {
            return {name};
        }
        std::vector<std::string> path;
        std::ranges::transform(recorded->items, std::back_inserter(path),
                               [](const Object* part) { return pickleText(*part); });
        return path;
    }

    Places placesOf(const Object& storageData)
    {
        Places places;
        for (const auto& [index, info] : storageData.entries) {
            const std::string& name = info->attribute("relative_path").text;
            if (!staysInside(name)) {
                throw damaged({}, fmt::format("it names the file '{}', which is outside its folder", name));
            }
            std::shared_ptr<DataFile>& file = m_files[name];
            file = file ? file : std::make_shared<DataFile>(m_folder, name);
            Place place{info->attribute("offset").integer, info->attribute("length").integer};
            for (const Object* transform : info->attribute("transform_descriptors").items) {
                place.transforms.push_back(transform->text);
            }
            m_index.contents.innerArchives.push_back({file->source(), checkedAdd(place.offset, place.length),
                                                      index->attribute("fqn").text,
                                                      [file, place] { return file->open(place); }});
            places[{index->attribute("fqn").text, index->attribute("offset").integers().value_or(Shape())}] = {file,
                                                                                                               place};
        }
        return places;
    }

    void addChunks(size_t entry, const Object& description, const Places& places)
    {
        const std::string& name = m_index.entries[entry].name;
        const Object& properties = description.attribute("properties");
        PartialTensor& tensor = m_tensors[entry];
        const DType dtype =
            dtypeOfGlobal(properties.state && properties.state->isSequence() ? properties.state->item(0)
                                                                             : properties.attribute("dtype"));
        Shape shape = shapeOf(description.attribute("size"));
        if (dtype == DType::Unknown) {
            tensor.flaw = "its element type is unknown";
        } else if (tensor.dtype != DType::Unknown && (dtype != tensor.dtype || shape != tensor.shape)) {
            tensor.flaw = "the ranks' indexes disagree on its shape or type";
        }
        tensor.dtype = dtype;
        tensor.shape = std::move(shape);
        for (const Object* chunk : description.attribute("chunks").items) {
            const Shape start = shapeOf(chunk->attribute("offsets"));
            const Shape size = shapeOf(chunk->attribute("sizes"));
            if (const auto stored = places.find({name, start}); stored != places.end() && elementCount(size) > 0) {
                const Stored item = stored->second;
                tensor.chunks[start].push_back(
                    deferredTensor(tensor.dtype, size, item.file->source(), item.place.offset,
                                   checkedAdd(item.place.offset, item.place.length),
                                   [item, name] { return item.file->readChunk(item.place, name); }));
            }
        }
    }

    FolderPtr m_folder;
    Index m_index;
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
    return IndexReader(folder).run();
}

Contents read(const FolderPtr& folder)
{
    Index index = readIndex(folder);
    std::vector<Entry*> entries;
    std::ranges::transform(index.entries, std::back_inserter(entries), [](Entry& entry) { return &entry; });
    index.contents.tree = dictNode();
    nest(index.contents.tree, entries, 0);
    addSideFile(*folder, "meta.pt", index.contents); // where Lightning keeps the epoch and the hyperparameters
    return std::move(index.contents);
}

} // namespace ckptscope::dcp
