#include "core/export/export.h"

#include "core/export/destination.h"
#include "core/export/file_writer.h"
#include "core/export/verdict/verdict.h"
#include "core/export/verify.h"
#include "core/export/writers/writer.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <mutex>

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

ExportResult writeDraft(const ExportJob& job, const std::filesystem::path& draft, const ExportProgress& progress,
                        const std::stop_token& stop)
{
    const std::filesystem::path target = targetOf(job.options);
    if (std::error_code failure; writerOf(job.format).isFolder && !create_directory(draft, failure)) {
        throw systemError(target, "create it", failure.value());
    }
    int64_t total = 0;
    for (const FileLayout& layout : job.files) {
        for (const Placement& placement : layout.placements) {
            total += placement.output.byteSize();
        }
    }
    std::mutex mutex;
    int64_t done = 0;
    FileWriter writer(job.options.roundToBf16, stop, [&](int64_t bytes) {
        if (progress) {
            const std::scoped_lock lock(mutex);
            progress(done += bytes, total);
        }
    });
    std::vector<uint32_t> dataCrcs;
    for (const FileLayout& layout : job.files) {
        const std::filesystem::path subfolder = std::filesystem::path(layout.name).parent_path();
        if (std::error_code failure; !subfolder.empty() && !create_directories(draft / subfolder, failure) && failure) {
            throw systemError(target / subfolder, "create it", failure.value());
        }
        OutputFile file =
            layout.name.empty() ? OutputFile(draft, target) : OutputFile(draft / layout.name, target / layout.name);
        if (layout.name == manifestName) {
            const std::vector listed(job.files.begin(), job.files.begin() + std::ssize(dataCrcs));
            writer.write(layoutPlainFile(layout.name, manifestText(listed, dataCrcs)), file);
        } else {
            dataCrcs.push_back(writer.write(layout, file));
        }
        file.close(job.options.sync);
    }
    return {.warnings = writer.warnings(),
            .wayOut = writer.hasReadDamagedFiles() ? Remedy::CheckHealth : WayOut(),
            .nans = writer.nans()};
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

ExportJob prepareExport(const Plan& plan, ExportOptions options)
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
    if (!isSkipped(options)) {
        checkDestination(options, job.inputs);
    }
    if (const auto warning = shadowingWarning(options, job.inputs)) {
        job.selection.warnings.push_back(*warning);
    }
    job.options = std::move(options);
    return job;
}

ExportResult runExport(const ExportJob& job, const ExportProgress& progress, const std::stop_token& stop)
{
    const std::filesystem::path target = targetOf(job.options);
    recoverOutput(target);
    if (isSkipped(job.options)) {
        return {.skipped = true};
    }
    checkDestination(job.options, job.inputs);
    checkFreeSpace(target, job.totalBytes());
    verifySources(job, stop);
    ReplacedWeights replaced(job.options);
    replaced.requireUnchanged(stop);

    AtomicOutput output(target);
    ExportResult result = writeDraft(job, output.draft(), progress, stop);
    if (stop.stop_requested()) {
        throw Cancelled();
    }
    checkDestination(job.options, job.inputs); // again, since files may have appeared in the meantime
    replaced.requireUnchanged(stop);
    output.commit(job.options.ifExists == IfExists::Replace || is_directory(target), job.options.sync);
    return result;
}

} // namespace ckptscope
