#pragma once

#include "core/export/layout.h"
#include "core/io/way_out.h"

#include <map>
#include <stop_token>

namespace ckptscope {

struct Verdict;

/// An export that is decided to the last byte, and not yet written.
struct ExportJob {
    ExportOptions options{};
    OutputFormat format = OutputFormat::Safetensors;
    Selection selection{};
    std::vector<FileLayout> files{};
    std::vector<std::filesystem::path> inputs{};
    std::shared_ptr<const Verdict> verdict{};
    /// Differs whenever the values that it writes could. It opens each file of the sources.
    std::function<std::string()> fingerprint{};

    int64_t totalBytes() const;
    /// Of tensors alone, which is what progress counts.
    int64_t dataBytes() const;
};

struct ExportResult {
    /// The output was there already, and the options said to leave it.
    bool skipped = false;
    /// What only the values could tell, such as overflows.
    std::vector<std::string> warnings{};
    /// What to do about them, if anything.
    WayOut wayOut{};
    /// How many NaN were written, for each key that has any.
    std::map<std::string, int64_t> nans{};
    /// What an earlier export had written, and was kept.
    int64_t resumedBytes = 0;
};

/// Bytes of tensor data written so far, and in all. Called from the writing threads, one at a time.
using ExportProgress = std::function<void(int64_t done, int64_t total)>;

/// Makes every check that needs no values, and writes nothing. Throws an Error for each refusal.
ExportJob prepareExport(const Plan& plan, ExportOptions options);
/// The same without a look at the destination, for an export that another machine will run.
ExportJob layOutExport(const Plan& plan, ExportOptions options);

/// Streams the job in slabs. If it throws an Error or Cancelled, the target is as it was.
ExportResult runExport(const ExportJob& job, const ExportProgress& progress = {}, const std::stop_token& stop = {});

} // namespace ckptscope
