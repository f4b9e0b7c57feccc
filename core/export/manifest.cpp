#include "core/export/manifest.h"

#include "core/text/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace ckptscope {
namespace {

constexpr const char* unknownCrc = "--------";

std::string crcText(uint32_t crc)
{
    return fmt::format("{:08x}", crc);
}

Json manifestOf(const Folder& folder)
{
    return folder.hasFile(manifestName) ? readJson(*folder.open(manifestName)) : Json();
}

uint32_t checksumOf(const ByteSource& data, const Work& work)
{
    constexpr int64_t slabBytes = int64_t{1} << 20;
    std::vector<std::vector<std::byte>> buffers(work.threads);
    std::mutex mutex;
    CrcRuns read;
    forEachSlab({{data.size(), slabBytes}}, work, [&](const Slab& slab, unsigned thread) {
        buffers[thread].resize(slab.count);
        data.read(slab.first, buffers[thread]);
        const uint32_t crc = crc32Of(buffers[thread]);
        const std::scoped_lock lock(mutex);
        read.add(slab.first, slab.count, crc);
    });
    return read.crc();
}

/// The CRC-32 of a file's front, which for weights is their header. Times would not survive a copy of the folder.
uint32_t checksumOf(const std::string& front)
{
    return crc32Of(std::as_bytes(std::span(front)));
}

bool isAsWritten(const Folder& folder, const std::string& name, const Json& record)
{
    if (!record.is_object()) {
        return true;
    }
    const SourcePtr file = folder.open(name);
    const Json& front = member(record, "front");
    return member(record, "bytes") == file->size() && front.is_number_unsigned() &&
           member(record, "crc32") == checksumOf(file->head(std::min<uint64_t>(front.get<uint64_t>(), maxJsonBytes)));
}

/// As paths from the top. A subfolder that an export wrote is looked into, and any other is one entry.
std::vector<std::string> entriesBelow(const Folder& folder, const std::string& prefix, const Json& ours)
{
    std::vector<std::string> entries;
    for (const std::string& name : folder.list()) {
        const std::string inside = prefix + name + "/";
        const auto liesInside = [&inside](const Json& file) {
            return file.is_string() && file.get_ref<const std::string&>().starts_with(inside);
        };
        if (std::ranges::any_of(ours, liesInside) && folder.hasFolder(name)) {
            std::ranges::move(entriesBelow(*folder.child(name), inside, ours), std::back_inserter(entries));
        } else {
            entries.push_back(prefix + name);
        }
    }
    return entries;
}

} // namespace

std::string manifestText(const std::vector<std::string>& fileNames)
{
    return formatJson({{"files", fileNames}}, 2);
}

std::string manifestText(const std::vector<FileLayout>& files, std::span<const uint32_t> dataCrcs)
{
    Json names = Json::array();
    Json records = Json::object();
    for (const FileLayout& file : files) {
        const std::string front = file.framing({}).front().bytes;
        Json record{{"bytes", file.size}, {"front", front.size()}, {"crc32", checksumOf(front)}};
        if (!file.placements.empty()) {
            record["data_crc32"] = dataCrcs.empty() ? unknownCrc : crcText(dataCrcs[names.size()]);
        }
        names.push_back(file.name);
        appendMember(records, file.name, std::move(record));
    }
    return formatJson({{"files", names}, {"written", records}}, 2);
}

std::vector<std::string> foreignEntries(const Folder& folder)
{
    const Json manifest = manifestOf(folder);
    const Json& ours = member(manifest, "files");
    std::vector<std::string> foreign = entriesBelow(folder, "", ours);
    std::erase_if(foreign, [&](const std::string& name) {
        return folder.hasFile(name) &&
               (name == manifestName || (std::ranges::find(ours, Json(name)) != ours.end() &&
                                         isAsWritten(folder, name, member(member(manifest, "written"), name))));
    });
    return foreign;
}

std::vector<std::string> changedWeights(const Folder& folder, const Work& work)
{
    const Json manifest = manifestOf(folder);
    std::vector<std::string> changed = folder.list();
    std::erase_if(changed, [&](const std::string& name) {
        const Json& record = member(member(manifest, "written"), name);
        const Json& crc = member(record, "data_crc32");
        const Json& front = member(record, "front");
        if (!crc.is_string() || crc == unknownCrc || !front.is_number_unsigned()) {
            return true;
        }
        const SourcePtr file = folder.open(name);
        const auto start = static_cast<int64_t>(std::min<uint64_t>(front.get<uint64_t>(), file->size()));
        return crc == crcText(checksumOf(*rangeSource(file, start, file->size() - start), work));
    });
    return changed;
}

} // namespace ckptscope
