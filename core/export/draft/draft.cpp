#include "core/export/draft/draft.h"

#include "core/export/destination.h"
#include "core/export/writers/writer.h"
#include "core/io/error.h"
#include "core/io/platform/disk_space.h"
#include "core/io/stopping.h"
#include "core/tensor/unfilled.h"

#include <algorithm>

namespace ckptscope {
namespace {

void createDraftFolder(const std::filesystem::path& folder, const std::filesystem::path& shownAs)
{
    if (std::error_code failure; !create_directories(folder, failure) && failure) {
        throw systemError(shownAs, "create it", failure.value());
    }
}

int64_t bytesClaimedIn(const JournalEntries& entries)
{
    int64_t bytes = 0;
    for (auto [file, stretches] : entries.stretches) {
        std::ranges::sort(stretches, {}, [](const Stretch& each) { return std::pair(each.placement, each.start); });
        Stretch reached;
        for (const Stretch& each : stretches) {
            const int64_t from = each.placement == reached.placement ? std::max(each.start, reached.start) : each.start;
            const int64_t fresh = std::max<int64_t>(each.length - (from - each.start), 0);
            bytes += fresh;
            reached = {each.placement, from + fresh};
        }
    }
    return bytes;
}

/// Unset if the file is too short.
std::optional<uint32_t> crcInDraft(const OutputFile& file, int64_t offset, int64_t length)
{
    constexpr int64_t stepBytes = int64_t{1} << 21;
    const Unfilled<std::byte> buffer(std::min(length, stepBytes));
    CrcRuns read;
    while (read.coveredBytes() < length) {
        const std::span bytes = buffer.all().first(std::min(length - read.coveredBytes(), stepBytes));
        if (!file.read(offset + read.coveredBytes(), bytes)) {
            return std::nullopt;
        }
        read.add(read.coveredBytes(), std::ssize(bytes), crc32Of(bytes));
    }
    return read.crc();
}

bool isWithinLayout(const Stretch& stretch, const FileLayout& layout)
{
    if (stretch.placement >= layout.placements.size()) {
        return false;
    }
    const OutputTensor& output = layout.placements[stretch.placement].output;
    return stretch.length <= output.byteSize() - stretch.start && stretch.start % sizeOf(output.dtype) == 0 &&
           stretch.length % sizeOf(output.dtype) == 0;
}

} // namespace

Draft::Draft(const ExportJob& job, std::unique_ptr<AtomicOutput> output, JournalEntries earlier)
    : m_job(job),
      m_target(targetOf(job.options)),
      m_output(std::move(output)),
      m_earlier(std::move(earlier)),
      m_journal(m_output->notes(), job.fingerprint ? job.fingerprint : [] { return std::string("none"); }, m_target)
{
}

Draft Draft::create(const ExportJob& job)
{
    Draft draft(job, std::make_unique<AtomicOutput>(targetOf(job.options)), {});
    createDraftFolder(draft.m_output->notes(), draft.m_target);
    if (writerOf(job.format).isFolder) {
        createDraftFolder(draft.m_output->draft(), draft.m_target);
    }
    for (size_t file = 0; file < job.files.size(); ++file) {
        const std::filesystem::path path = draft.pathOf(draft.m_output->draft(), file);
        const std::filesystem::path shownAs = draft.pathOf(draft.m_target, file);
        createDraftFolder(path.parent_path(), shownAs.parent_path());
        OutputFile(path, shownAs).close(false);
        reserveSpace(path, job.files[file].size);
    }
    return draft;
}

std::optional<Draft> Draft::find(const ExportJob& job)
{
    const std::filesystem::path target = targetOf(job.options);
    const std::vector<std::filesystem::path> workspaces = workspacesOf(target);
    const std::string fingerprint = workspaces.empty() || !job.fingerprint ? "" : job.fingerprint();
    for (const std::filesystem::path& workspace : workspaces) {
        const std::filesystem::path notes = AtomicOutput::notesIn(workspace);
        if (auto output = hasJournal(notes, fingerprint) ? AtomicOutput::join(target, workspace) : nullptr) {
            return Draft(job, std::move(output), readJournals(notes, fingerprint));
        }
    }
    return std::nullopt;
}

std::optional<int64_t> Draft::claimedBytes(const std::filesystem::path& target, const std::string& fingerprint)
{
    for (const std::filesystem::path& workspace : workspacesOf(target)) {
        if (const std::filesystem::path notes = AtomicOutput::notesIn(workspace); hasJournal(notes, fingerprint)) {
            return bytesClaimedIn(readJournals(notes, fingerprint));
        }
    }
    return std::nullopt;
}

int64_t Draft::takenBytes() const
{
    int64_t onDisk = 0;
    for (size_t file = 0; file < m_job.files.size(); ++file) {
        onDisk += spaceTakenBy(pathOf(m_output->draft(), file));
    }
    return std::max(onDisk, bytesClaimedIn(m_earlier)); // a disk may compress them
}

void Draft::keep()
{
    m_journal.flush({});
    m_output->setKept(true);
}

OutputFile Draft::open(size_t file) const
{
    OutputFile output = OutputFile::shared(pathOf(m_output->draft(), file), pathOf(m_target, file));
    // Once another has published, this name may be that of the output which it replaced.
    if (std::error_code ignored; !exists(m_output->notes(), ignored)) {
        throw takenAway();
    }
    return output;
}

WrittenData Draft::checked(size_t file, const OutputFile& output, const std::vector<Stretch>& wanted,
                           const std::stop_token& stop) const
{
    const FileLayout& layout = m_job.files[file];
    WrittenData data(layout.placements.size());
    if (!m_earlier.stretches.contains(file)) {
        return data;
    }
    std::vector<WrittenStretch> claims = m_earlier.stretches.at(file);
    std::erase_if(claims, [&](const Stretch& claim) {
        const auto same = std::ranges::lower_bound(wanted, claim.placement, {}, &Stretch::placement);
        return !isWithinLayout(claim, layout) || same == wanted.end() || same->placement != claim.placement ||
               claim.start >= same->start + same->length || claim.start + claim.length <= same->start;
    });
    const auto identity = [](const WrittenStretch& each) {
        return std::tuple(each.placement, each.start, each.length, each.crc);
    };
    std::ranges::sort(claims, {}, identity);
    claims.erase(std::ranges::unique(claims, {}, identity).begin(), claims.end());

    const StopScope scope(stop);
    std::mutex mutex;
    parallelFor(claims.size(), defaultThreadCount(), [&](size_t index, unsigned /*thread*/) {
        throwIfStopped();
        const WrittenStretch& claim = claims[index];
        const int64_t offset = layout.placements[claim.placement].offset;
        if (crcInDraft(output, offset + claim.start, claim.length) != claim.crc) {
            return;
        }
        // Writers with different numbers of threads cut different slabs.
        const std::scoped_lock lock(mutex);
        for (const Stretch& fresh : data.missingOf({claim})) {
            if (const auto crc =
                    fresh.length == claim.length ? claim.crc : crcInDraft(output, offset + fresh.start, fresh.length)) {
                data.add({fresh, *crc, claim.overflows, claim.nans});
            }
        }
    });
    return data;
}

void Draft::fill(size_t file, const OutputFile& output, const std::vector<Stretch>& wanted, WrittenData& data,
                 JobWriter& writer)
{
    const std::vector<Stretch> missing = data.missingOf(wanted);
    writer.skip(bytesIn(wanted) - bytesIn(missing));
    writer.files().fill(m_job.files[file], missing, std::bind_front(&OutputFile::write, &output),
                        [&](const WrittenStretch& slab) {
                            data.add(slab);
                            m_journal.add(file, slab);
                            if (m_journal.isDue()) {
                                m_journal.flush(writer.files().damagedSoFar());
                            }
                        });
}

void Draft::note(JobWriter& writer)
{
    writer.files().hasReadDamagedFiles(); // which settles the members that were all but read
    m_journal.flush(writer.files().damagedSoFar());
    m_journal.close();
}

void Draft::publish()
{
    m_journal.close();
    // A second swap would bring the old output back, so the right to publish is taken by a rename.
    std::error_code failure;
    rename(m_output->notes(), m_output->spentNotes(), failure);
    if (failure) {
        throw failure == std::errc::no_such_file_or_directory
            ? takenAway()
            : systemError(m_target, "put the new one in place", failure.value());
    }
    m_output->commit(m_job.options.ifExists == IfExists::Replace || is_directory(m_target), m_job.options.sync);
}

std::filesystem::path Draft::pathOf(const std::filesystem::path& top, size_t file) const
{
    const std::string& name = m_job.files[file].name;
    return name.empty() ? top : top / name;
}

Error Draft::takenAway() const
{
    return {ErrorKind::Refused, m_target, "another export has published or replaced its draft", "Check the output"};
}

} // namespace ckptscope
