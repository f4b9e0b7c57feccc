#include "core/formats/torch/torch_file.h"

#include "core/formats/ranks/replicas.h"
#include "core/formats/torch/torch_tree.h"
#include "core/io/zip_reader.h"
#include "core/pickle/reader.h"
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
        const auto parts = split(entry.name, '/');
        if (parts.back() == "data.pkl" && parts.size() <= 2) {
            return entry.name.substr(0, entry.name.size() - parts.back().size());
        }
        names.push_back(entry.name);
    }
    const auto hasMember = [&names](std::string_view ending) {
        return std::ranges::any_of(names, [ending](const std::string& name) { return name.ends_with(ending); });
    };
    if (hasMember("/archive_format")) {
        throw Error(ErrorKind::NotACheckpoint, file, "it is a program that torch.export saved",
                    "Save the state_dict of torch.export.load with torch.save");
    }
    throw Error(ErrorKind::NotACheckpoint, file,
                fmt::format("it is a zip archive, but not one that torch.save wrote (it holds {})", listSome(names, 3)),
                "If there is a checkpoint inside, unzip it first");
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
    const std::string order = byteOrder ? zip->open(*byteOrder)->head(16) : "little";
    if (order != "little" && order != "big") {
        throw damaged(source->name(), fmt::format("its byte order '{}' is unknown", printable(order)));
    }
    const bool isScript = zip->find(folder + "constants.pkl") != nullptr;

    return {isScript ? "TorchScript" : "torch.save (zip)", source,
            pickle::read(*zip->open(*zip->find(folder + "data.pkl"))), TorchTensors(openStorage, order == "big"),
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

TorchFile readLegacyContainer(const SourcePtr& source)
{
    pickle::Input input(*source);
    pickle::read(input); // the magic number
    pickle::read(input); // the container's version
    pickle::read(input); // the writer's type sizes and byte order; the data is little-endian whatever they say
    pickle::Graph tree = pickle::read(input);
    const pickle::Graph keys = pickle::read(input);

    auto openStorage = [storages =
                            walkStorages(source, input.position(), tree, *keys.root)](const StorageRef& storage) {
        const auto found = storages.find(storage.key);
        if (found == storages.end()) {
            throw damaged({}, fmt::format("the storage '{}' is absent", storage.key));
        }
        return found->second;
    };
    return {"torch.save (legacy)", source, std::move(tree), TorchTensors(std::move(openStorage), false)};
}

} // namespace

bool looksLikeZip(std::string_view head)
{
    return head.starts_with("PK\x03\x04");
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
    if (file.scriptClasses && file.scriptClasses->hasConstants()) {
        contents.warnings.emplace_back("The program has constant tensors, which are not part of its state dict. If it "
                                       "was frozen, its weights are among them and have lost their names");
    }
    return contents;
}

} // namespace ckptscope
