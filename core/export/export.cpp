#include "core/export/export.h"

#include "core/export/destination.h"
#include "core/export/folder_layout.h"
#include "core/export/lightning.h"
#include "core/export/verify.h"
#include "core/io/atomic_output.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/io/text.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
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

class JobWriter {
public:
    JobWriter(const ExportJob& job, const ExportProgress& progress, std::stop_token stop)
        : m_job(job), m_progress(progress), m_stop(std::move(stop)), m_converters(defaultThreadCount())
    {
        for (const FileLayout& layout : job.files) {
            for (const Placement& placement : layout.placements) {
                m_total += placement.output.byteSize();
            }
        }
    }

    void write(const FileLayout& layout, OutputFile file)
    {
        std::vector<Slab> slabs;
        for (size_t index = 0; index < layout.placements.size(); ++index) {
            const Recipe& tensor = *layout.placements[index].output.tensor;
            const int64_t length = slabLengthOf(tensor, m_converters.size());
            for (int64_t first = 0; first < tensor.count(); first += length) {
                slabs.push_back({index, first, std::min(length, tensor.count() - first)});
            }
        }
        parallelFor(slabs.size(), m_converters.size(), [&](size_t index, unsigned thread) {
            writeSlab(layout, slabs[index], m_converters[thread], file);
        });

        std::vector<uint32_t> crcs(layout.placements.size());
        for (const Slab& slab : slabs) {
            const OutputTensor& output = layout.placements[slab.placement].output;
            if (layout.needsCrcs) {
                crcs[slab.placement] = combineCrc32(crcs[slab.placement], slab.crc, slab.count * sizeOf(output.dtype));
            }
            noteOverflows(output, slab.overflows);
        }
        for (const Blob& blob : layout.framing(crcs)) {
            file.write(blob.offset, std::as_bytes(std::span(blob.bytes)));
        }
        file.close(m_job.options.sync);
    }

    std::vector<std::string> warnings() const
    {
        std::vector<std::string> warnings;
        for (const auto& [dtype, overflow] : m_overflows) {
            warnings.push_back(fmt::format("{} overflowed {} and became infinite, in {}",
                                           counted(overflow.values, "value"),
                                           dtype == DType::F16   ? "fp16"
                                           : dtype == DType::F32 ? "fp32"
                                                                 : "bf16",
                                           listSome(overflow.keys)));
        }
        return warnings;
    }

private:
    struct Slab {
        size_t placement = 0;
        int64_t first = 0;
        int64_t count = 0;
        uint32_t crc = 0;
        int64_t overflows = 0;
    };

    struct Overflow {
        int64_t values = 0;
        std::vector<std::string> keys;
    };

    void writeSlab(const FileLayout& layout, Slab& slab, SlabConverter& converter, const OutputFile& file)
    {
        if (m_stop.stop_requested()) {
            throw Cancelled();
        }
        const auto& [output, offset] = layout.placements[slab.placement];
        const auto [bytes, overflows] = read(output, slab, converter);
        slab.overflows = overflows;
        slab.crc = layout.needsCrcs ? crc32Of(bytes) : 0;
        file.write(offset + slab.first * sizeOf(output.dtype), bytes);

        if (m_progress) {
            const std::scoped_lock lock(m_progressMutex);
            m_done += std::ssize(bytes);
            m_progress(m_done, m_total);
        }
    }

    SlabConverter::Slab read(const OutputTensor& output, const Slab& slab, SlabConverter& converter) const
    {
        try {
            const bool round = m_job.options.roundToBf16 && !isExtraState(output.key);
            return converter.read(*output.tensor, slab.first, slab.count, output.dtype, round);
        } catch (const Error& error) {
            const auto files = provenanceOf(*output.tensor).files;
            throw Error(error.kind(), error.file(), fmt::format("while reading '{}': {}", output.key, error.cause()),
                        error.wayOut())
                .in(files.empty() ? "" : *files.begin());
        }
    }

    void noteOverflows(const OutputTensor& output, int64_t count)
    {
        if (count == 0) {
            return;
        }
        Overflow& overflow =
            m_overflows[m_job.options.roundToBf16 && output.dtype == DType::F32 ? DType::BF16 : output.dtype];
        overflow.values += count;
        if (overflow.keys.empty() || overflow.keys.back() != output.key) {
            overflow.keys.push_back(output.key);
        }
    }

    const ExportJob& m_job;
    const ExportProgress& m_progress;
    std::stop_token m_stop;
    std::vector<SlabConverter> m_converters;
    std::mutex m_progressMutex;
    int64_t m_done = 0;
    int64_t m_total = 0;
    std::map<DType, Overflow> m_overflows;
};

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
    job.selection = selectTensors(plan, options);
    try {
        requireValidKeys(job.selection);
        switch (job.format) {
        case OutputFormat::Safetensors: job.files = {layoutSafetensors({}, job.selection.tensors)}; break;
        case OutputFormat::Torch:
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

    AtomicOutput output(target);
    if (std::error_code failure; job.format == OutputFormat::Folder && !create_directory(output.draft(), failure)) {
        throw systemError(target, "create it", failure.value());
    }
    JobWriter writer(job, progress, stop);
    for (const FileLayout& layout : job.files) {
        writer.write(layout, layout.name.empty() ? OutputFile(output.draft(), target)
                                                 : OutputFile(output.draft() / layout.name, target / layout.name));
    }
    if (stop.stop_requested()) {
        throw Cancelled();
    }
    checkDestination(job.options, job.inputs); // again, since files may have appeared in the meantime
    output.commit(job.options.ifExists == IfExists::Replace || is_directory(target), job.options.sync);
    return {.warnings = writer.warnings()};
}

} // namespace ckptscope
