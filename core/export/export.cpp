#include "core/export/export.h"

#include "core/export/destination.h"
#include "core/export/draft/fingerprint.h"
#include "core/export/draft/to_disk.h"
#include "core/export/to_bucket.h"
#include "core/export/verdict/verdict.h"
#include "core/export/writers/writer.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/stopping.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

bool isSkipped(const ExportOptions& options)
{
    return options.ifExists == IfExists::Skip && outputExists(options);
}

void requireValidKeys(const Selection& selection)
{
    for (const OutputTensor& output : selection.tensors) {
        if (!isUtf8(output.key)) {
            throw Error(ErrorKind::Refused, {}, fmt::format("the key '{}' is not valid UTF-8", printable(output.key)),
                        "Rename or drop it with a rule");
        }
    }
}

} // namespace

int64_t ExportJob::totalBytes() const
{
    int64_t total = 0;
    for (const FileLayout& file : files) {
        total += file.size;
    }
    return total;
}

int64_t ExportJob::dataBytes() const
{
    int64_t total = 0;
    for (const FileLayout& file : files) {
        for (const Placement& placement : file.placements) {
            total += placement.output.byteSize();
        }
    }
    return total;
}

ExportJob layOutExport(const Plan& plan, ExportOptions options)
{
    ExportJob job{.format = formatOf(options), .inputs = inputsOf(plan, options)};
    if (options.wrap != Wrap::None && !writerOf(job.format).canWrap) {
        throw Error(ErrorKind::BadArgument, options.output, "only a torch file can wrap its weights",
                    Remedy::DoNotWrap);
    }
    if (options.roundToBf16 && (options.dtype == DTypeChoice::Bf16 || options.dtype == DTypeChoice::Fp16)) {
        throw Error(ErrorKind::BadArgument, {},
                    "rounding through bf16 acts on fp32 tensors, and this floating type leaves none",
                    Remedy::DoNotRound);
    }
    Cleared cleared = clearForExport(plan, options);
    job.selection = std::move(cleared.selection);
    job.verdict = std::make_shared<Verdict>(std::move(cleared.verdict));
    try {
        requireValidKeys(job.selection);
        job.files = writerOf(job.format).layOut(plan, job.selection, options);
    } catch (const Error& error) {
        throw error.in(plan.checkpoint->path());
    }
    job.options = std::move(options);
    job.fingerprint = fingerprinterOf(plan, job);
    return job;
}

ExportJob prepareExport(const Plan& plan, ExportOptions options)
{
    if (const auto place = bucketOutputOf(options)) {
        options.output = place->text();
    }
    ExportJob job = layOutExport(plan, std::move(options));
    if (!isSkipped(job.options)) {
        checkDestination(job.options, job.inputs);
    }
    if (const auto warning = shadowingWarning(job.options, job.inputs)) {
        job.selection.warnings.push_back(*warning);
    }
    if (!hasScheme(job.options.output) && remotePlaceOf(job.options.output)) {
        job.selection.warnings.push_back(fmt::format("{} is a name on this machine. An export is never sent to a host",
                                                     job.options.output.string()));
    }
    return job;
}

ExportResult runExport(const ExportJob& job, const ExportProgress& progress, const std::stop_token& stop)
{
    const StopScope scope(stop);
    const std::optional<RemotePlace> bucket = bucketOutputOf(job.options);
    if (!bucket && !job.options.resume) {
        recoverOutput(targetOf(job.options)); // which may put back an output that a killed export had moved aside
    }
    if (isSkipped(job.options)) {
        return {.skipped = true};
    }
    return bucket ? exportToBucket(*bucket, job, progress, stop) : exportToDisk(job, progress, stop);
}

} // namespace ckptscope
