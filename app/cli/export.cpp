#include "core/export/export.h"

#include "app/cli/commands.h"
#include "app/cli/findings.h"
#include "app/cli/interruption.h"
#include "app/cli/progress_line.h"
#include "app/cli/remedies.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/export/summary.h"
#include "core/export/verify.h"
#include "core/io/error.h"
#include "core/translate/loading_line.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

constexpr size_t mostNames = 20;

ExportResult write(const ExportJob& job)
{
    const Interruption interruption;
    ProgressLine line;
    try {
        return ckptscope::runExport(
            job, [&line](int64_t done, int64_t total) { line.show(done, total); }, interruption.token());
    } catch (const Cancelled&) {
        throw Error(ErrorKind::Refused, job.options.output, "the export was cancelled, and nothing was changed");
    }
}

Json exportJson(const ExportJob& job, const ExportResult& result, bool dryRun, const std::vector<std::string>& warnings)
{
    Json donors = Json::array();
    for (const auto& [path, keys] : job.selection.donors) {
        donors.push_back({{"path", path}, {"keys", keys}});
    }
    return {{"output", job.options.output.string()},
            {"format", formatName(job.format)},
            {"written", !dryRun && !result.skipped},
            {"bytes", job.totalBytes()},
            {"tensors", job.selection.tensors.size()},
            {"filled", job.selection.filled},
            {"filled_from", donors},
            {"left_out", job.selection.leftOut},
            {"left_behind", job.selection.leftBehind},
            {"warnings", warnings}};
}

} // namespace

int runExport(const ExportArguments& arguments)
{
    const auto loaded = arguments.inputs.load();
    const Plan& plan = loaded.plan;
    ExportOptions options = arguments.options;
    options.decisions = loaded.decisions;
    options.otherInputs.assign(arguments.inputs.rules.files.begin(), arguments.inputs.rules.files.end());
    for (const std::string& donor : arguments.fill) {
        options.fill.push_back(donor == "model" ? plan.model : openCheckpoint(donor));
    }
    arguments.inputs.accept(plan, options);

    const ExportJob job = prepareExport(plan, options);
    if (arguments.dryRun) {
        verifySources(job);
        ReplacedWeights(options).requireUnchanged();
    }
    const ExportResult result =
        arguments.dryRun ? ExportResult{.skipped = options.ifExists == IfExists::Skip && outputExists(options)}
                         : write(job);
    std::vector<std::string> warnings = job.selection.warnings;
    warnings.insert(warnings.end(), result.warnings.begin(), result.warnings.end());

    if (arguments.json) {
        Json json = exportJson(job, result, arguments.dryRun, warnings);
        json["verdict"] = verdictJson(plan, *job.verdict, withFlags);
        for (const Share& share : job.selection.shares) {
            json["fed_by"].push_back(
                {{"name", share.name}, {"path", share.path.empty() ? Json() : Json(share.path)}, {"keys", share.keys}});
        }
        json["python"] = loadingLine(job);
        printJson(json, 2);
    } else if (result.skipped) {
        printLine(fmt::format("Skipped {}: it already exists.", options.output.string()));
    } else {
        printHeading("", *plan.checkpoint, "--root");
        printLine(fmt::format("{} {}: {}", arguments.dryRun ? "Would write" : "Wrote", options.output.string(),
                              headlineOf(job)));
        for (const std::string& line : summaryLines(job, mostNames)) {
            printLine("  " + line);
        }
    }
    if (!result.skipped) {
        std::ranges::for_each(warnings, printWarning);
        if (const std::string wayOut = result.wayOut.text(withFlags); !wayOut.empty()) {
            printRemark(wayOut + ".");
        }
        if (!job.verdict->open.empty()) {
            printRemark(standingLine(*job.verdict));
        }
    }
    return exitDone;
}

} // namespace ckptscope::cli
