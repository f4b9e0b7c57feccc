#include "core/io/zip_reader.h"

#include "core/io/checked.h"
#include "core/io/crc_audit.h"
#include "core/io/inflate.h"
#include "core/io/lazy.h"
#include "core/io/limits.h"
#include "core/io/little_endian.h"
#include "core/io/zip_format.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

constexpr int64_t maxDeflateRatio = 1032;
constexpr char madeOnUnix = 3;
/// The top bits of a Unix mode.
constexpr uint32_t linkType = 0xA;

struct Directory {
    int64_t offset = 0;
    int64_t size = 0;
};

Directory findDirectory(const ByteSource& archive)
{
    // The end record is last unless the archive has a comment, so try a short read first.
    for (const int64_t reach : {int64_t{0}, int64_t{0xFFFF}}) {
        const int64_t length = std::min(archive.size(), reach + zip::endSize + zip::locator64Size);
        const std::string tail = archive.readString(archive.size() - length, length);
        for (int64_t at = length - zip::endSize; at >= 0; --at) {
            const char* end = tail.data() + at;
            if (loadLittle<uint32_t>(end) != zip::endSignature ||
                at + zip::endSize + loadLittle<uint16_t>(end + 20) > length) {
                continue;
            }
            const int64_t locatorAt = archive.size() - length + at - zip::locator64Size;
            const std::string locator = archive.readString(std::max<int64_t>(locatorAt, 0), zip::locator64Size);
            if (loadLittle<uint32_t>(locator.data()) != zip::locator64Signature) {
                return {loadLittle<uint32_t>(end + 16), loadLittle<uint32_t>(end + 12)};
            }
            const std::string end64 = archive.readString(loadLittle<int64_t>(locator.data() + 8), zip::end64Size);
            if (loadLittle<uint32_t>(end64.data()) != zip::end64Signature) {
                throw damaged(archive.name(), "the zip64 end record is not where its locator says");
            }
            return {loadLittle<int64_t>(end64.data() + 48), loadLittle<int64_t>(end64.data() + 40)};
        }
    }
    throw truncated(archive.name(), "it starts as a zip archive but has no end record");
}

void applyZip64Field(std::string_view extra, ZipEntry& entry)
{
    while (extra.size() >= 4) {
        const auto id = loadLittle<uint16_t>(extra.data());
        std::string_view field = extra.substr(4, loadLittle<uint16_t>(extra.data() + 2));
        extra.remove_prefix(4 + field.size());
        for (int64_t* value : {&entry.size, &entry.compressedSize, &entry.headerOffset}) {
            if (id == zip::zip64Field && *value == zip::saturated && field.size() >= 8) {
                *value = loadLittle<int64_t>(field.data());
                field.remove_prefix(8);
            }
        }
    }
}

/// Takes one record off the front of `directory`.
ZipEntry takeEntry(std::string_view& directory, const ByteSource& archive)
{
    const char* record = directory.data();
    if (std::ssize(directory) < zip::centralSize || loadLittle<uint32_t>(record) != zip::centralSignature) {
        throw damaged(archive.name(), "its zip directory holds something that is not an entry");
    }
    const size_t nameLength = loadLittle<uint16_t>(record + 28);
    const size_t extraLength = loadLittle<uint16_t>(record + 30);
    const size_t length = zip::centralSize + nameLength + extraLength + loadLittle<uint16_t>(record + 32);
    if (length > directory.size()) {
        throw damaged(archive.name(), "its zip directory ends inside an entry");
    }
    ZipEntry entry{.name = std::string(directory.substr(zip::centralSize, nameLength)),
                   .method = loadLittle<uint16_t>(record + 10),
                   .encrypted = (loadLittle<uint16_t>(record + 8) & 1) != 0,
                   .crc = loadLittle<uint32_t>(record + 16),
                   .size = loadLittle<uint32_t>(record + 24),
                   .compressedSize = loadLittle<uint32_t>(record + 20),
                   .headerOffset = loadLittle<uint32_t>(record + 42),
                   .isLink = record[5] == madeOnUnix && loadLittle<uint32_t>(record + 38) >> 28 == linkType};
    applyZip64Field(directory.substr(zip::centralSize + nameLength, extraLength), entry);
    directory.remove_prefix(length);

    if (entry.size < 0 || entry.compressedSize < 0 || entry.headerOffset < 0 ||
        (entry.method == zip::stored && !entry.encrypted && entry.size != entry.compressedSize) ||
        (entry.method == zip::deflated && entry.size / maxDeflateRatio > entry.compressedSize)) {
        throw damaged(archive.name(), fmt::format("the sizes of its member '{}' are impossible", entry.name));
    }
    if (entry.compressedSize > archive.size() - entry.headerOffset) {
        throw truncated(archive.name(), fmt::format("its member '{}' reaches past the end", entry.name));
    }
    return entry;
}

SourcePtr locateMember(const SourcePtr& archive, const ZipEntry& entry)
{
    // Only the local header knows the padding in front of the data.
    const std::string header = archive->readString(entry.headerOffset, zip::localSize + std::ssize(entry.name));
    if (loadLittle<uint32_t>(header.data()) != zip::localSignature || !header.ends_with(entry.name)) {
        throw damaged(archive->name(), fmt::format("its member '{}' is not where the directory says", entry.name));
    }
    const int64_t start = entry.headerOffset + zip::localSize + loadLittle<uint16_t>(header.data() + 26) +
                          loadLittle<uint16_t>(header.data() + 28);
    SourcePtr bytes = rangeSource(archive, start, entry.compressedSize);
    return entry.method == zip::deflated ? inflatedSource(std::move(bytes), entry.size, entry.crc) : bytes;
}

class Member : public ByteSource {
public:
    Member(SourcePtr archive, ZipEntry entry)
        : m_archive(std::move(archive)),
          m_entry(std::move(entry)),
          m_bytes([this] { return locateMember(m_archive, m_entry); })
    {
    }

    const std::string& name() const override { return m_archive->name(); }
    std::string_view memberName() const override { return m_entry.name; }
    int64_t size() const override { return m_entry.size; }

    void expect(int64_t offset, int64_t length, ReadPlan& plan) const override
    {
        // The padding is not known until the header is read. This covers what torch writes.
        constexpr int64_t usualPadding = 128;
        const int64_t headerBytes = zip::localSize + std::ssize(m_entry.name);
        if (offset == 0) {
            m_archive->expect(m_entry.headerOffset, headerBytes, plan);
        }
        const double ratio = static_cast<double>(m_entry.compressedSize) / static_cast<double>(size());
        const auto stored = [ratio](int64_t bytes) { return static_cast<int64_t>(static_cast<double>(bytes) * ratio); };
        m_archive->expect(m_entry.headerOffset + headerBytes + stored(offset), stored(length) + usualPadding, plan);
    }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        const SourcePtr& bytes = m_bytes.get();
        bytes->read(offset, out);
        if (m_entry.method == zip::stored) { // inflating checks the CRC itself
            CrcAudit::noteRead(m_archive, m_entry, bytes, offset, out);
        }
    }

    SourcePtr m_archive;
    ZipEntry m_entry;
    Lazy<SourcePtr> m_bytes;
};

} // namespace

ZipReader::ZipReader(SourcePtr archive) : m_archive(std::move(archive))
{
    const Directory place = findDirectory(*m_archive);
    const std::string bytes = rangeSource(m_archive, place.offset, place.size)->readAll(limits::zipDirectoryBytes);
    for (std::string_view directory = bytes; !directory.empty();) {
        if (std::ssize(m_entries) >= limits::keys) {
            throw overLimit(m_archive->name(), fmt::format("it has more than {} zip members", limits::keys));
        }
        m_entries.push_back(takeEntry(directory, *m_archive));
        if (!m_byName.emplace(m_entries.back().name, m_entries.size() - 1).second) {
            throw damaged(m_archive->name(), fmt::format("it has two members named '{}'", m_entries.back().name));
        }
    }
}

const ZipEntry* ZipReader::find(const std::string& name) const
{
    const auto found = m_byName.find(name);
    return found == m_byName.end() ? nullptr : &m_entries[found->second];
}

SourcePtr ZipReader::open(const ZipEntry& entry) const
{
    if (entry.encrypted || (entry.method != zip::stored && entry.method != zip::deflated)) {
        throw Error(ErrorKind::Unsupported, m_archive->name(),
                    fmt::format("its member '{}' is {}", entry.name,
                                entry.encrypted ? "encrypted" : fmt::format("packed with zip method {}", entry.method)),
                    "Unpack the archive, and zip it again with deflate or no compression");
    }
    return std::make_shared<Member>(m_archive, entry);
}

} // namespace ckptscope
