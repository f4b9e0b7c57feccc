#include "core/export/manifest.h"

#include "core/io/json.h"

#include <algorithm>

namespace ckptscope {
namespace {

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

} // namespace

std::string manifestText(const std::vector<std::string>& fileNames)
{
    return formatJson({{"files", fileNames}}, 2);
}

std::string manifestText(const std::vector<FileLayout>& files)
{
    Json names = Json::array();
    Json records = Json::object();
    for (const FileLayout& file : files) {
        const std::string front = file.framing({}).front().bytes;
        names.push_back(file.name);
        appendMember(records, file.name, {{"bytes", file.size}, {"front", front.size()}, {"crc32", checksumOf(front)}});
    }
    return formatJson({{"files", names}, {"written", records}}, 2);
}

std::vector<std::string> foreignEntries(const Folder& folder)
{
    const Json manifest = folder.hasFile(manifestName) ? readJson(*folder.open(manifestName)) : Json();
    const Json& ours = member(manifest, "files");
    std::vector<std::string> foreign = folder.list();
    std::erase_if(foreign, [&](const std::string& name) {
        return folder.hasFile(name) &&
               (name == manifestName || (std::ranges::find(ours, Json(name)) != ours.end() &&
                                         isAsWritten(folder, name, member(member(manifest, "written"), name))));
    });
    return foreign;
}

} // namespace ckptscope
