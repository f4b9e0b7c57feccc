#include "core/export/to_bucket.h"

#include "core/export/job_writer.h"
#include "core/export/verify.h"
#include "core/export/writers/writer.h"
#include "core/formats/table.h"
#include "core/io/memory_claim.h"
#include "core/io/stopping.h"
#include "core/places/s3/upload.h"

namespace ckptscope {
namespace {

EntryKind kindInBucket(const RemotePlace& target)
{
    const RemoteEntry entry = *s3::bucketStore(target)->find(target.path);
    if (entry.refusal && entry.refusal->kind() == ErrorKind::NotFound) {
        throw Error(*entry.refusal);
    }
    return entry.kind;
}

/// What makes a folder open as a checkpoint comes last: its index, or the one file that needs none.
int publishingRank(const FileLayout& file)
{
    const bool isIndex =
        file.name == ".metadata" || (file.name.ends_with(".index.json") && file.name.find('/') == std::string::npos);
    return isIndex ? 2 : file.placements.empty() ? 0 : 1;
}

void uploadFile(const FileLayout& layout, s3::Upload& upload, JobWriter& writer)
{
    const FileWriter::Sink sink = std::bind_front(&s3::Upload::write, &upload);
    WrittenData data(layout.placements.size());
    const auto sendHeaderIfWhole = [&](size_t placement) {
        const CrcRuns& runs = data[placement].runs;
        if (runs.coveredBytes() != layout.placements[placement].output.byteSize()) {
            return;
        }
        for (const Blob& blob : layout.framingAround ? layout.framingAround(placement, runs.crc())
                                : layout.headerOf    ? std::vector{layout.headerOf(placement, runs.crc())}
                                                     : std::vector<Blob>()) {
            sink(blob.offset, std::as_bytes(std::span(blob.bytes)));
        }
    };
    for (size_t placement = 0; placement < layout.placements.size(); ++placement) {
        sendHeaderIfWhole(placement); // the empty ones
    }
    writer.files().fill(layout, stretchesOf(layout), sink, [&](const WrittenStretch& slab) {
        data.add(slab);
        sendHeaderIfWhole(slab.placement);
    });
    writer.finish(layout, data, sink);
    upload.close();
}

} // namespace

std::optional<RemotePlace> bucketOutputOf(const ExportOptions& options)
{
    // A new file may well have a colon in its name, so HOST:PATH is not looked for.
    std::optional<RemotePlace> place = hasScheme(options.output) ? remotePlaceOf(options.output) : std::nullopt;
    if (place && (place->kind != RemotePlace::Kind::S3 || place->path.empty())) {
        throw Error(ErrorKind::BadArgument, place->text(), "an export cannot be written there",
                    place->kind == RemotePlace::Kind::Ssh
                        ? "Run the export on that host, or give a path here or s3://BUCKET/KEY"
                        : "Give a path, or s3://BUCKET/KEY");
    }
    return place;
}

bool existsInBucket(const RemotePlace& target)
{
    return kindInBucket(target) != EntryKind::Absent;
}

void checkBucketDestination(const RemotePlace& target, const ExportOptions& options,
                            const std::vector<std::filesystem::path>& inputs)
{
    const std::string name = target.text();
    if (options.resume) {
        throw Error(ErrorKind::BadArgument, name, "an upload cannot be resumed",
                    "Export to a disk, or start it afresh");
    }
    const EntryKind kind = kindInBucket(target);
    if (kind == EntryKind::Absent) {
        return;
    }
    const bool isPartOfOne = isOwnFileOfAFormat(std::filesystem::path(name).filename());
    for (const std::filesystem::path& input : inputs) {
        if (input.native() == name || (isPartOfOne && input.native().starts_with(target.at({}).text() + "/"))) {
            throw Error(ErrorKind::Refused, name, "it belongs to an input, and inputs are never written to",
                        "Choose another output");
        }
    }
    if (kind == EntryKind::Folder || writerOf(formatOf(options)).isFolder) {
        throw Error(ErrorKind::Refused, name,
                    "it already exists, and in a bucket only a single file can be replaced in one step",
                    "Choose another name, or delete it first");
    }
    if (options.ifExists != IfExists::Replace) {
        throw Error(ErrorKind::Refused, name, "it already exists", Remedy::ReplaceOutput);
    }
}

ExportResult exportToBucket(const RemotePlace& target, const ExportJob& job, const ExportProgress& progress,
                            const std::stop_token& stop)
{
    checkBucketDestination(target, job.options, job.inputs);
    verifySources(job, stop);
    const auto bucket = std::make_shared<s3::Bucket>(target, s3::Bucket::Use::Writing);
    const MemoryClaim forParts(s3::Upload::usualBytes);
    JobWriter writer(job, progress, job.dataBytes(), stop);
    std::multimap<int, std::unique_ptr<s3::Upload>> uploads;
    for (const FileLayout& layout : job.files) {
        auto upload = std::make_unique<s3::Upload>(bucket, joinedPath(target.path, layout.name), layout.size);
        uploadFile(layout, *uploads.emplace(publishingRank(layout), std::move(upload))->second, writer);
    }
    ExportResult result = writer.result();
    checkBucketDestination(target, job.options, job.inputs);
    throwIfStopped();

    const std::stop_source never;
    const StopScope unstopped(never.get_token()); // or it would not be known whether the output is there
    try {
        for (const auto& [rank, upload] : uploads) {
            upload->publish(job.options.ifExists == IfExists::Replace && !writerOf(job.format).isFolder);
        }
    } catch (const std::exception&) {
        std::ranges::for_each(uploads, [](const auto& each) { each.second->withdraw(); });
        throw;
    }
    return result;
}

} // namespace ckptscope
