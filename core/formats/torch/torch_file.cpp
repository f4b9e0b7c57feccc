#include "core/formats/torch/torch_file.h"

#include "core/formats/containers/plain_pickle.h"
#include "core/formats/ranks/replicas.h"
#include "core/formats/torch/torch_tree.h"
#include "core/io/zip_reader.h"
#include "core/pickle/reader.h"
#include "core/tensor/undecoded.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

/// All members sit in one folder, whose name is whatever the file was called when it was saved.
std::string folderOfMembers(const ZipReader& zip, const std::string& file)
{
    std::vector<std::string> names;
    for (const ZipEntry& entry : zip.entries()) {
        if (isTorchPickleMember(entry.name)) {
            return entry.name.substr(0, entry.name.rfind('/') + 1);
        }
        names.push_back(entry.name);
    }
    throw Error(ErrorKind::NotACheckpoint, file,
                fmt::format("it is a zip archive, but not one that torch.save wrote (it holds {})", listSome(names, 3)),
                "If there is a checkpoint inside, give the path of this archive itself, or unpack it");
}

/// From the member `byteorder`, which old files lack.
bool isBigEndian(const SourcePtr& record)
{
    const std::string order = record ? record->head(16) : "little";
    if (order != "little" && order != "big") {
        throw damaged(record->name(), fmt::format("its byte order '{}' is unknown", printable(order)));
    }
    return order == "big";
}

TorchFile readZipContainer(const SourcePtr& source)
{
    const auto zip = std::make_shared<const ZipReader>(source);
    const std::string folder = folderOfMembers(*zip, source->name());

    const auto openStorage = [zip, folder](const StorageRef& storage) {
        const std::string name = folder + "data/" + storage.key;
        const ZipEntry* entry = zip->find(name);
        if (!entry) {
            throw damaged({}, fmt::format("the zip member '{}' is absent", name));
        }
        if (entry->size != storage.byteSize()) {
            throw damaged({}, fmt::format("the zip member '{}' has {} bytes instead of {}", name, entry->size,
                                          storage.byteSize()));
        }
        return withRecordedCrc(zip->open(*entry), entry->crc);
    };
    const ZipEntry* byteOrder = zip->find(folder + "byteorder");
    const bool isScript = zip->find(folder + "constants.pkl") != nullptr;

    return {isScript ? "TorchScript" : "torch.save (zip)", source,
            pickle::read(*zip->open(*zip->find(folder + "data.pkl"))),
            TorchTensors(openStorage, isBigEndian(byteOrder ? zip->open(*byteOrder) : nullptr)),
            isScript ? std::make_unique<ScriptClasses>(zip, folder) : nullptr};
}

/// After the pickles come the storages, each as an element count and its bytes. There is no index, and only the
/// references in the tree tell how large an element is.
std::map<std::string, SourcePtr> walkStorages(const SourcePtr& source, int64_t offset, const pickle::Graph& tree,
                                              const pickle::Object& keys)
{
    std::map<std::string, StorageRef> references;
    for (const pickle::Object* persistent : tree.persistents) {
        if (const auto reference = parseStorageRef(*persistent)) {
            references.emplace(reference->key, *reference);
        }
    }
    std::map<std::string, SourcePtr> storages;
    for (const pickle::Object* key : keys.items) {
        const auto found = references.find(key->is(pickle::Kind::Int) ? std::to_string(key->integer) : key->text);
        if (found == references.end() || found->second.dtype == DType::Unknown) {
            throw damaged(source->name(), "it lists a storage whose element type is not known");
        }
        const StorageRef& reference = found->second;
        if (loadLittle<int64_t>(source->readString(offset, 8).data()) != reference.count) {
            throw damaged(source->name(), fmt::format("the storage at byte {} has another size than declared", offset));
        }
        storages[reference.key] = rangeSource(source, offset + 8, reference.byteSize());
        offset += 8 + reference.byteSize();
    }
    return storages;
}

struct LegacyParts {
    SourcePtr pickle;
    pickle::Graph tree;
    std::map<std::string, SourcePtr> storages;
};

LegacyParts legacyPartsOf(const SourcePtr& source)
{
    pickle::Input input(*source);
    pickle::read(input); // the magic number
    pickle::read(input); // the container's version
    pickle::read(input); // the writer's type sizes and byte order; the data is little-endian whatever they say
    const int64_t start = input.position();
    pickle::Graph tree = pickle::read(input);
    SourcePtr pickle = rangeSource(source, start, input.position() - start);
    const pickle::Graph keys = pickle::read(input);
    auto storages = walkStorages(source, input.position(), tree, *keys.root);
    return {std::move(pickle), std::move(tree), std::move(storages)};
}

SourcePtr mainPickleOf(const SourcePtr& source)
{
    if (!looksLikeZip(source->head(4))) {
        return legacyPartsOf(source).pickle;
    }
    const ZipReader zip(source);
    return zip.open(*zip.find(folderOfMembers(zip, source->name()) + "data.pkl"));
}

bool holdsAnyArray(const Node& node)
{
    return node.is(Node::Kind::Array) || std::ranges::any_of(node.children, holdsAnyArray);
}

TorchFile readLegacyContainer(const SourcePtr& source)
{
    LegacyParts parts = legacyPartsOf(source);
    auto openStorage = [storages = std::move(parts.storages)](const StorageRef& storage) {
        const auto found = storages.find(storage.key);
        if (found == storages.end()) {
            throw damaged({}, fmt::format("the storage '{}' is absent", storage.key));
        }
        return found->second;
    };
    return {"torch.save (legacy)", source, std::move(parts.tree), TorchTensors(std::move(openStorage), false)};
}

} // namespace

bool looksLikeZip(std::string_view head)
{
    return head.starts_with("PK\x03\x04");
}

bool isTorchPickleMember(std::string_view name)
{
    const auto parts = split(name, '/');
    return parts.back() == "data.pkl" && parts.size() <= 2;
}

bool looksLikeLegacyTorch(std::string_view head)
{
    // The pickled magic number: as text up to protocol 1, then binary after PROTO and perhaps a FRAME.
    constexpr std::string_view binaryMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    return head.starts_with("L119547037146038801333356L") ||
           (head.starts_with('\x80') && (head.find(binaryMagic) == 2 || head.find(binaryMagic) == 11));
}

TorchFile readTorchFile(const SourcePtr& source)
{
    try {
        return looksLikeZip(source->head(4)) ? readZipContainer(source) : readLegacyContainer(source);
    } catch (const Error& error) {
        throw error.in(source->name());
    }
}

Contents readTorch(const SourcePtr& source)
{
    TorchFile file = readTorchFile(source);
    Contents contents{.format = file.format, .tree = treeOf(file, file.root()), .files = {source}};
    if (!holdsAnyTensor(contents.tree) && holdsAnyArray(contents.tree)) {
        contents.tree = plainPickleTree(mainPickleOf(source), contents);
    }
    if (file.scriptClasses && file.scriptClasses->hasConstants()) {
        contents.warnings.emplace_back("The program has constant tensors, which are not part of its state dict. If it "
                                       "was frozen, its weights are among them and have lost their names");
    }
    return contents;
}

std::pair<StorageRef, SourcePtr> readLoneStorage(const SourcePtr& source)
{
    const LegacyParts parts = looksLikeLegacyTorch(source->head(32)) ? legacyPartsOf(source) : LegacyParts();
    const std::optional<StorageRef> reference = parts.tree.root ? parseStorageRef(*parts.tree.root) : std::nullopt;
    if (!reference || reference->viewOffset != 0 || !parts.storages.contains(reference->key)) {
        throw damaged(source->name(), "a storage in it is not saved as torch does it");
    }
    return {*reference, parts.storages.at(reference->key)};
}

Contents readUnzippedTorch(const FolderPtr& folder)
{
    if (folder->hasFile("constants.pkl")) {
        throw Error(ErrorKind::NotACheckpoint, folder->path(), "it is a TorchScript file that was unzipped",
                    "Open the file that it came from, or zip the folder again");
    }
    Contents contents{.format = "torch.save (unzipped)", .files = {folder->open("data.pkl")}};
    const auto openStorage = [&](const StorageRef& storage) {
        if (!staysInside(storage.key)) {
            throw damaged({}, fmt::format("the storage '{}' lies outside its folder", storage.key));
        }
        const std::string name = "data/" + storage.key;
        if (!folder->hasFile(name) || contents.files.emplace_back(folder->open(name))->size() != storage.byteSize()) {
            throw damaged({},
                          fmt::format("the file {} is absent, or does not have {} bytes", name, storage.byteSize()));
        }
        return contents.files.back();
    };
    TorchFile file{
        contents.format, contents.files[0], pickle::read(*contents.files[0]),
        TorchTensors(openStorage, isBigEndian(folder->hasFile("byteorder") ? folder->open("byteorder") : nullptr))};
    contents.tree = treeOf(file, file.root());
    return contents;
}

} // namespace ckptscope
