#include "core/io/zip_layout.h"

#include "core/io/checked.h"
#include "core/io/little_endian.h"
#include "core/io/zip_format.h"

#include <algorithm>

namespace ckptscope {
namespace {

constexpr int64_t alignment = 64;
constexpr uint16_t zip64Version = 45;
constexpr uint16_t firstDosDate = 0x21; // 1980-01-01, so that equal exports are equal files

std::string zip64FieldOf(std::initializer_list<int64_t> values)
{
    std::string large;
    for (const int64_t value : values) {
        if (value >= zip::saturated) {
            appendLittle<int64_t>(large, value);
        }
    }
    std::string field;
    if (!large.empty()) {
        appendLittle<uint16_t>(field, zip::zip64Field);
        appendLittle<uint16_t>(field, large.size());
    }
    return field + large;
}

/// The fields that a local header and a central record share.
void appendSharedFields(std::string& record, uint32_t crc, int64_t size, size_t nameLength, size_t extraLength)
{
    appendLittle<uint16_t>(record, zip64Version);
    appendLittle<uint16_t>(record, 0); // flags
    appendLittle<uint16_t>(record, zip::stored);
    appendLittle<uint16_t>(record, 0); // time
    appendLittle<uint16_t>(record, firstDosDate);
    appendLittle<uint32_t>(record, crc);
    appendLittle<uint32_t>(record, std::min(size, zip::saturated)); // compressed
    appendLittle<uint32_t>(record, std::min(size, zip::saturated));
    appendLittle<uint16_t>(record, nameLength);
    appendLittle<uint16_t>(record, extraLength);
}

std::string endRecords(int64_t count, int64_t directoryOffset, int64_t directorySize)
{
    std::string end;
    appendLittle<uint32_t>(end, zip::end64Signature);
    appendLittle<int64_t>(end, zip::end64Size - 12); // what follows this field
    appendLittle<uint16_t>(end, zip64Version);       // made by
    appendLittle<uint16_t>(end, zip64Version);       // needed
    appendLittle<int64_t>(end, 0);                   // two disk numbers
    appendLittle<int64_t>(end, count);               // on this disk
    appendLittle<int64_t>(end, count);
    appendLittle<int64_t>(end, directorySize);
    appendLittle<int64_t>(end, directoryOffset);

    appendLittle<uint32_t>(end, zip::locator64Signature);
    appendLittle<uint32_t>(end, 0); // disk number
    appendLittle<int64_t>(end, directoryOffset + directorySize);
    appendLittle<uint32_t>(end, 1); // disks

    const int64_t shortCount = std::min<int64_t>(count, 0xFFFF);
    appendLittle<uint32_t>(end, zip::endSignature);
    appendLittle<uint32_t>(end, 0);          // two disk numbers
    appendLittle<uint16_t>(end, shortCount); // on this disk
    appendLittle<uint16_t>(end, shortCount);
    appendLittle<uint32_t>(end, std::min(directorySize, zip::saturated));
    appendLittle<uint32_t>(end, std::min(directoryOffset, zip::saturated));
    appendLittle<uint16_t>(end, 0); // comment length
    return end;
}

} // namespace

int64_t ZipLayout::add(std::string name, int64_t size)
{
    m_members.push_back({std::move(name), size, m_end});
    const int64_t start = checkedAdd(m_end, std::ssize(localHeader(m_members.back(), 0)));
    m_end = checkedAdd(start, size);
    return start;
}

int64_t ZipLayout::fileSize() const
{
    return m_end + std::ssize(directory(std::vector<uint32_t>(m_members.size())));
}

std::vector<Blob> ZipLayout::framing(std::span<const uint32_t> crcs) const
{
    std::vector<Blob> blobs;
    blobs.reserve(m_members.size() + 1);
    for (size_t i = 0; i < m_members.size(); ++i) {
        blobs.push_back(headerOf(i, crcs[i]));
    }
    blobs.push_back({m_end, directory(crcs)});
    return blobs;
}

Blob ZipLayout::headerOf(size_t member, uint32_t crc) const
{
    return {m_members[member].headerOffset, localHeader(m_members[member], crc)};
}

std::string ZipLayout::localHeader(const Member& member, uint32_t crc)
{
    // The padding is an extra field with the id that torch uses.
    std::string extra = zip64FieldOf({member.size, member.size}) + "FB";
    const int64_t unpadded = member.headerOffset + zip::localSize + std::ssize(member.name) + std::ssize(extra) + 2;
    const int64_t padding = (alignment - unpadded % alignment) % alignment;
    appendLittle<uint16_t>(extra, padding);
    extra.append(padding, '\0');

    std::string header;
    appendLittle<uint32_t>(header, zip::localSignature);
    appendSharedFields(header, crc, member.size, member.name.size(), extra.size());
    return header + member.name + extra;
}

std::string ZipLayout::centralRecord(const Member& member, uint32_t crc)
{
    const std::string extra = zip64FieldOf({member.size, member.size, member.headerOffset});
    std::string record;
    appendLittle<uint32_t>(record, zip::centralSignature);
    appendLittle<uint16_t>(record, zip64Version); // made by
    appendSharedFields(record, crc, member.size, member.name.size(), extra.size());
    record.append(10, '\0'); // comment length, disk number, attributes
    appendLittle<uint32_t>(record, std::min(member.headerOffset, zip::saturated));
    return record + member.name + extra;
}

std::string ZipLayout::directory(std::span<const uint32_t> crcs) const
{
    std::string records;
    for (size_t i = 0; i < m_members.size(); ++i) {
        records += centralRecord(m_members[i], crcs[i]);
    }
    return records + endRecords(std::ssize(m_members), m_end, std::ssize(records));
}

} // namespace ckptscope
