#include "core/values/checksums.h"

#include "core/formats/table.h"
#include "core/formats/torch/torch_file.h"
#include "core/io/crc.h"
#include "core/io/stopping.h"
#include "core/io/zip_reader.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace ckptscope {
namespace {

using Kind = HealthEntry::Kind;

constexpr int64_t slabBytes = int64_t{1} << 20;
/// So that the members of a thousand ranks are never all in memory.
constexpr size_t mostMembersAtOnce = 4096;

struct Member {
    SourcePtr bytes;
    uint32_t expected = 0;
    /// For an archive inside a file, the item that it holds.
    std::string holds{};
    CrcRuns read{};
    std::string failure{};
};

struct Listing {
    std::vector<Member> members{};
    std::optional<std::string> fault{};
};

Listing listingOf(const InnerArchive& archive)
{
    Listing listing;
    try {
        if (const SourcePtr source = archive.open(); source && looksLikeZip(source->head(4))) {
            const ZipReader zip(source);
            for (const ZipEntry& entry : zip.entries()) {
                listing.members.push_back({zip.open(entry), entry.crc, archive.holds});
            }
        }
    } catch (const Error& error) {
        listing.fault = error.cause();
    }
    return listing;
}

class FileChecker {
public:
    FileChecker(const std::vector<NamedTensor>& tensors, const Work& work, Health& health)
        : m_tensors(tensors), m_work(work), m_health(health), m_buffers(work.threads)
    {
    }

    void run(const Contents& contents)
    {
        std::vector<InnerArchive> files;
        for (const SourcePtr& file : presentFiles(contents)) {
            files.push_back({file, 0, {}, [file] { return file; }});
        }
        const unsigned readers = contents.folder ? contents.folder->readers() : 1;
        addArchives(files, readers);
        addArchives(contents.innerArchives, readers);
        verifyMembers();
        nameTensors();
        if (m_withoutCrc > 0) {
            m_health.entries.push_back(
                {Kind::Unverified, false, counted(m_withoutCrc, "zip member") + " saved without a checksum"});
        }
        if (m_health.checksums == 0 && m_withoutCrc == 0 && m_faulty.empty()) {
            m_health.entries.push_back(
                {Kind::Unverified, false,
                 "this format has no checksums, so a changed byte shows only if it makes a NaN"});
        }
    }

private:
    void addFault(const std::string& file, const std::string& text)
    {
        if (m_faulty.insert(file).second) {
            m_health.entries.push_back({Kind::File, true, text, {}, file});
        }
    }

    std::vector<SourcePtr> presentFiles(const Contents& contents)
    {
        std::map<const ByteSource*, int64_t> needed;
        for (const InnerArchive& inner : contents.innerArchives) {
            needed[inner.file.get()] = std::max(needed[inner.file.get()], inner.end);
        }
        std::set<std::string> seen;
        std::vector<SourcePtr> files;
        for (const SourcePtr& file : allFilesOf(contents)) {
            if (!seen.insert(file->name()).second) {
                continue;
            }
            ++m_health.files;
            try {
                if (file->size() == 0 && hasTensorFileEnding(file->name())) {
                    addFault(file->name(), "it is empty");
                } else if (const int64_t end = needed[file.get()]; file->size() < end) {
                    addFault(file->name(), fmt::format("it is cut off at {} of {} bytes", file->size(), end));
                } else if (end == 0) {
                    files.push_back(file);
                }
                m_total += static_cast<double>(file->size());
            } catch (const Error& error) {
                addFault(file->name(), error.cause());
            }
        }
        return files;
    }

    /// Several at once, since each takes a few small reads.
    void addArchives(std::span<const InnerArchive> archives, unsigned readers)
    {
        const StopScope scope(m_work.stop);
        for (size_t first = 0; first < archives.size(); first += readers) {
            std::vector<Listing> listings(std::min<size_t>(readers, archives.size() - first));
            parallelFor(listings.size(), readers, [&](size_t index, unsigned /*thread*/) {
                throwIfStopped();
                listings[index] = listingOf(archives[first + index]);
            });
            for (size_t index = 0; index < listings.size(); ++index) {
                std::ranges::move(listings[index].members, std::back_inserter(m_members));
                if (const std::optional<std::string>& fault = listings[index].fault) {
                    addFault(archives[first + index].file->name(), *fault);
                }
            }
            if (m_members.size() >= mostMembersAtOnce) {
                verifyMembers();
            }
        }
    }

    void verifyMembers()
    {
        std::vector<Slicing> sizes;
        const double before = m_done;
        for (const Member& member : m_members) {
            sizes.push_back({.count = member.bytes->size(), .slabLength = slabBytes, .bytes = member.bytes.get()});
            m_done += static_cast<double>(member.bytes->size());
        }
        const double total = std::max({m_total, m_done, 1.0});
        forEachSlab(sizes, m_work.stage(before / total, m_done / total), [this](const Slab& slab, unsigned thread) {
            addSlab(m_members[slab.item], slab, m_buffers[thread]);
        });
        for (const Member& member : std::exchange(m_members, {})) {
            // torch.serialization.set_crc32_options(False) writes zeros.
            const bool hasCrc = member.expected != 0 || member.read.crc() == 0;
            ++(hasCrc ? m_health.checksums : m_withoutCrc);
            if (!member.failure.empty() || (hasCrc && member.read.crc() != member.expected)) {
                addMismatch(member);
            }
        }
    }

    void addSlab(Member& member, const Slab& slab, std::vector<std::byte>& buffer)
    {
        buffer.resize(std::max<size_t>(buffer.size(), slab.count));
        const auto bytes = std::span(buffer).first(slab.count);
        try {
            member.bytes->read(slab.first, bytes);
        } catch (const Error& error) {
            const std::scoped_lock lock(m_mutex);
            member.failure = error.cause();
            return;
        }
        const uint32_t crc = crc32Of(bytes);
        const std::scoped_lock lock(m_mutex);
        member.read.add(slab.first, slab.count, crc);
    }

    void addMismatch(const Member& member)
    {
        const std::string& file = member.bytes->name();
        HealthEntry entry{Kind::Checksum, true, member.failure, {}, file};
        if (entry.text.empty()) {
            entry.text = fmt::format("its member '{}' does not match its CRC", member.bytes->memberName());
        }
        if (member.holds.empty()) {
            m_entryOfMember[{file, std::string(member.bytes->memberName())}] = m_health.entries.size();
        } else {
            entry.keys = {member.holds};
        }
        m_health.entries.push_back(std::move(entry));
    }

    void nameTensors()
    {
        for (size_t i = 0; i < m_tensors.size() && !m_entryOfMember.empty(); ++i) {
            Provenance provenance;
            provenance.visitSource = [&](const ByteSource& source) {
                const auto found = m_entryOfMember.find({source.name(), std::string(source.memberName())});
                auto* keys = found == m_entryOfMember.end() ? nullptr : &m_health.entries[found->second].keys;
                if (keys && (keys->empty() || keys->back() != m_tensors[i].key)) {
                    keys->push_back(m_tensors[i].key);
                }
            };
            m_tensors[i].tensor->trace(provenance);
        }
    }

    const std::vector<NamedTensor>& m_tensors;
    const Work& m_work;
    Health& m_health;
    std::vector<std::vector<std::byte>> m_buffers;
    std::vector<Member> m_members;
    std::mutex m_mutex;
    std::set<std::string> m_faulty;
    std::map<std::pair<std::string, std::string>, size_t> m_entryOfMember;
    int64_t m_withoutCrc = 0;
    double m_done = 0;
    double m_total = 0;
};

} // namespace

void checkFiles(const Contents& contents, const std::vector<NamedTensor>& tensors, const Work& work, Health& health)
{
    FileChecker(tensors, work, health).run(contents);
}

} // namespace ckptscope
