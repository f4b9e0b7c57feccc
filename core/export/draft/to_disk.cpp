#include "core/export/draft/to_disk.h"

#include "core/export/destination.h"
#include "core/export/draft/draft.h"
#include "core/export/verify.h"
#include "core/io/error.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

/// A draft that has passed the checks which come before any writing.
Draft checkedDraft(const ExportJob& job, ReplacedWeights& replaced, const std::stop_token& stop)
{
    std::optional<Draft> earlier = job.options.resume ? Draft::find(job) : std::nullopt;
    if (!earlier) {
        recoverOutput(targetOf(job.options));
    }
    checkDestination(job.options, job.inputs);
    checkFreeSpace(targetOf(job.options), job.totalBytes() - (earlier ? earlier->takenBytes() : 0));
    verifySources(job, stop);
    replaced.requireUnchanged(stop);
    return earlier ? std::move(*earlier) : Draft::create(job);
}

Draft sharedDraft(const ExportJob& job)
{
    std::optional<Draft> draft = Draft::find(job);
    if (!draft) {
        throw Error(
            ErrorKind::Refused, job.options.output,
            "it has no draft for these sources and rules: they have changed, or the draft was published or replaced",
            "If the output is not there, export it again");
    }
    return std::move(*draft);
}

enum class Gaps : uint8_t { Fill, Refuse };

ExportResult complete(const ExportJob& job, Draft& draft, Gaps gaps, ReplacedWeights& replaced,
                      const ExportProgress& progress, const std::stop_token& stop)
{
    JobWriter writer(job, progress, job.dataBytes(), stop);
    std::ranges::for_each(draft.damagedSources(),
                          [&writer](const std::string& file) { writer.files().noteDamaged(file); });
    for (size_t index = 0; index < job.files.size(); ++index) {
        const FileLayout& layout = job.files[index];
        const std::vector<Stretch> all = stretchesOf(layout);
        OutputFile file = draft.open(index);
        WrittenData data = draft.checked(index, file, all, stop);
        if (const auto missing = gaps == Gaps::Refuse ? data.missingOf(all) : std::vector<Stretch>();
            !missing.empty()) {
            throw Error(ErrorKind::Refused, job.options.output,
                        fmt::format("it was not published, because a part is missing or damaged, starting in '{}'",
                                    layout.placements[missing[0].placement].output.key),
                        WayOut("See the log of the task that failed").then(Remedy::Resume));
        }
        draft.fill(index, file, all, data, writer);
        writer.finish(layout, data, std::bind_front(&OutputFile::write, &file));
        file.resize(layout.size);
        file.close(job.options.sync);
    }
    ExportResult result = writer.result();
    if (stop.stop_requested()) {
        throw Cancelled();
    }
    checkDestination(job.options, job.inputs); // again, since files may have appeared in the meantime
    replaced.requireUnchanged(stop);
    draft.publish();
    return result;
}

/// Where a part starts, among the bytes of all tensors. It is the same on any machine. A tensor's end is preferred,
/// since a source's CRC can be checked only by one who reads it whole.
int64_t startOfPart(const ExportJob& job, int64_t index, int64_t count)
{
    const int64_t total = job.dataBytes();
    const int64_t share = total / count;
    const int64_t even = share * index + total % count * index / count;
    int64_t start = 0;
    for (const FileLayout& file : job.files) {
        for (const auto& [output, offset] : file.placements) {
            const int64_t end = start + output.byteSize();
            if (even < end) {
                const int64_t slab = slabLengthOf(*output.tensor, UINT16_MAX) * sizeOf(output.dtype);
                return even - start <= share / 8 ? start
                       : end - even <= share / 8 ? end
                                                 : start + (even - start) / slab * slab;
            }
            start = end;
        }
    }
    return total;
}

} // namespace

ExportResult exportToDisk(const ExportJob& job, const ExportProgress& progress, const std::stop_token& stop)
{
    ReplacedWeights replaced(job.options);
    Draft draft = checkedDraft(job, replaced, stop);
    if (job.options.resume) {
        draft.keep();
    }
    return complete(job, draft, Gaps::Fill, replaced, progress, stop);
}

void prepareParts(const ExportJob& job, const std::stop_token& stop)
{
    ReplacedWeights replaced(job.options);
    checkedDraft(job, replaced, stop).keep();
}

ExportResult writePart(const ExportJob& job, int64_t index, int64_t count, const std::stop_token& stop)
{
    Draft draft = sharedDraft(job);
    const int64_t first = startOfPart(job, index, count);
    const int64_t end = startOfPart(job, index + 1, count);
    JobWriter writer(job, {}, 0, stop);
    int64_t position = 0;
    for (size_t number = 0; number < job.files.size(); ++number) {
        std::vector<Stretch> own;
        for (const auto& [placement, start, length] : stretchesOf(job.files[number])) {
            const int64_t from = std::max(first, position);
            if (const int64_t to = std::min(end, position + length); from < to) {
                own.push_back({placement, from - position, to - from});
            }
            position += length;
        }
        if (!own.empty()) {
            OutputFile file = draft.open(number);
            WrittenData data = draft.checked(number, file, own, stop);
            draft.fill(number, file, own, data, writer);
            file.close(job.options.sync);
        }
    }
    draft.note(writer);
    return writer.result();
}

ExportResult publishParts(const ExportJob& job, const std::stop_token& stop)
{
    Draft draft = sharedDraft(job);
    ReplacedWeights replaced(job.options);
    return complete(job, draft, Gaps::Refuse, replaced, {}, stop);
}

std::optional<int64_t> bytesInParts(const ExportJob& job, const std::string& fingerprint)
{
    return Draft::claimedBytes(targetOf(job.options), fingerprint);
}

} // namespace ckptscope
