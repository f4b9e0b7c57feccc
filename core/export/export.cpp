#include "core/export/export.h"

#include "core/export/carried_metadata.h"
#include "core/export/destination.h"
#include "core/export/file_writer.h"
#include "core/export/folder_layout.h"
#include "core/export/lightning.h"
#include "core/export/verdict.h"
#include "core/export/verify.h"
#include "core/io/atomic_output.h"
#include "core/io/error.h"
#include "core/io/text.h"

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

/// Returns the warnings that only the values could give.
std::vector<std::string> writeDraft(const ExportJob& job, const std::filesystem::path& draft,
                                    const ExportProgress& progress, const std::stop_token& stop)
{
    const std::filesystem::path target = targetOf(job.options);
    if (std::error_code failure; job.format == OutputFormat::Folder && !create_directory(draft, failure)) {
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
    return writer.warnings();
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
    if (options.wrap != Wrap::None && job.format != OutputFormat::Torch) {
        throw Error(ErrorKind::BadArgument, options.output, "only a torch file can wrap its weights",
                    "Leave out --wrap, or end the name in .pt");
    }
    if (options.roundToBf16 && (options.dtype == DTypeChoice::Bf16 || options.dtype == DTypeChoice::Fp16)) {
        throw Error(ErrorKind::BadArgument, {}, "--round-to-bf16 acts on fp32 tensors, and this --dtype leaves none",
                    "Leave out one of the two");
    }
    Cleared cleared = clearForExport(plan, options);
    job.selection = std::move(cleared.selection);
    job.verdict = std::make_shared<Verdict>(std::move(cleared.verdict));
    try {
        requireValidKeys(job.selection);
        switch (job.format) {
        case OutputFormat::Safetensors:
            job.files = {layoutSafetensors({}, job.selection.tensors, carriedMetadata(plan, job.selection))};
            break;
        case OutputFormat::Torch:
            warnOfMetadataLostInTorch(plan, job.selection);
            job.files = {layoutTorch(job.selection.tensors, options.wrap,
                                     options.wrap == Wrap::Lightning
                                         ? lightningEntries(*plan.checkpoint, job.selection.warnings)
                                         : std::vector<Node>())};
            break;
        case OutputFormat::Folder: job.files = layoutFolder(plan, job.selection, options.maxShardBytes); break;
        }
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
    std::vector<std::string> warnings = writeDraft(job, output.draft(), progress, stop);
    if (stop.stop_requested()) {
        throw Cancelled();
    }
    checkDestination(job.options, job.inputs); // again, since files may have appeared in the meantime
    replaced.requireUnchanged(stop);
    output.commit(job.options.ifExists == IfExists::Replace || is_directory(target), job.options.sync);
    return {.warnings = std::move(warnings)};
}

} // namespace ckptscope
