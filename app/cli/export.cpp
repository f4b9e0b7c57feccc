#include "core/export/export.h"

#include "app/cli/commands.h"
#include "app/cli/findings.h"
#include "app/cli/interruption.h"
#include "app/cli/progress_line.h"
#include "app/cli/remedies.h"
#include "app/cli/slurm.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/export/draft/fingerprint.h"
#include "core/export/summary.h"
#include "core/export/verify.h"
#include "core/io/error.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"
#include "core/translate/loading_line.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

constexpr size_t mostNames = 20;

/// What the command did with the job.
struct Outcome {
    ExportResult result{};
    /// "Wrote".
    std::string verb{};
    bool isWritten = false;
    Json slurmJobs{};
};

Outcome throughSlurm(const ExportArguments& arguments, const Plan& plan, const ExportJob& job, ProgressLine& line,
                     const std::stop_token& stop)
{
    SlurmExport slurm(arguments, plan, job);
    slurm.submit(stop);
    printRemark(fmt::format("Submitted {} as the job {}, and the final job {}.", counted(arguments.slurmTasks, "task"),
                            slurm.arrayId(), slurm.finalId()));
    Outcome outcome{.verb = arguments.wait ? "Wrote" : "Slurm will write",
                    .isWritten = arguments.wait,
                    .slurmJobs = {{"array", slurm.arrayId()}, {"final", slurm.finalId()}}};
    if (arguments.wait) {
        outcome.result.warnings = slurm.follow(line, stop);
        std::erase_if(outcome.result.warnings, [&job](const std::string& warning) {
            return std::ranges::count(job.selection.warnings, warning, printable) > 0;
        });
    }
    return outcome;
}

Outcome write(const ExportArguments& arguments, const Plan& plan, const ExportJob& job)
{
    const Interruption interruption;
    ProgressLine line(arguments.expectedWork.has_value());
    try {
        if (arguments.part) {
            const bool publishes = arguments.part == "publish";
            return {runPart(job, *arguments.part, interruption.token()),
                    publishes ? "Wrote" : fmt::format("Did the step {} for", *arguments.part), publishes};
        }
        if (arguments.slurmTasks > 0) {
            return throughSlurm(arguments, plan, job, line, interruption.token());
        }
        const ExportResult result = ckptscope::runExport(
            job, [&line](int64_t done, int64_t total) { line.show(done, total); }, interruption.token());
        return {result, "Wrote", !result.skipped};
    } catch (const Cancelled&) {
        throw Error(ErrorKind::Refused, job.options.output, "the export was cancelled, and nothing was changed",
                    job.options.resume ? Remedy::Resume : WayOut());
    }
}

Outcome carryOut(const ExportArguments& arguments, const Plan& plan, const ExportJob& job)
{
    if (arguments.expectedWork && arguments.expectedWork != hostWorkOf(plan, job, SeenFrom::Host)) {
        throw Error(ErrorKind::Refused, job.options.output,
                    "ckptscope " CKPTSCOPE_VERSION
                    " on this host would write something other than the window has shown",
                    "Open the checkpoint again, in case it has changed. Both machines need the same version, and the "
                    "model is best kept on the host");
    }
    if (arguments.dryRun) {
        verifySources(job);
        ReplacedWeights(job.options).requireUnchanged();
    }
    // An export by this process looks for itself, after it has cleared up behind a killed one.
    const bool isSkipped = (arguments.dryRun || arguments.slurmTasks > 0 || arguments.part) &&
                           job.options.ifExists == IfExists::Skip && outputExists(job.options);
    return arguments.dryRun || isSkipped ? Outcome{{.skipped = isSkipped}, "Would write"} : write(arguments, plan, job);
}

Json exportJson(const ExportJob& job, bool isWritten, const std::vector<std::string>& warnings)
{
    Json donors = Json::array();
    for (const auto& [path, keys] : job.selection.donors) {
        donors.push_back({{"path", path}, {"keys", keys}});
    }
    return {{"output", job.options.output.string()},
            {"format", formatName(job.format)},
            {"written", isWritten},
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
    const Outcome outcome = carryOut(arguments, plan, job);
    const ExportResult& result = outcome.result;
    const std::string script =
        arguments.dryRun && arguments.slurmTasks > 0 ? SlurmExport(arguments, plan, job).script() : "";
    std::vector<std::string> warnings = job.selection.warnings;
    warnings.insert(warnings.end(), result.warnings.begin(), result.warnings.end());

    const auto report = [&] {
        Json json = exportJson(job, outcome.isWritten, warnings);
        json["verdict"] = verdictJson(plan, *job.verdict, withFlags);
        for (const Share& share : job.selection.shares) {
            json["fed_by"].push_back(
                {{"name", share.name}, {"path", share.path.empty() ? Json() : Json(share.path)}, {"keys", share.keys}});
        }
        json["python"] = loadingLine(job);
        if (options.resume) {
            json["resumed_bytes"] = result.resumedBytes;
        }
        if (arguments.slurmTasks > 0) {
            json["slurm"] = script.empty() ? outcome.slurmJobs : Json{{"script", script}};
        }
        return json;
    };
    const bool wantsText = !printReport(arguments.json, report);
    if (wantsText && result.skipped) {
        printLine(fmt::format("Skipped {}: it already exists.", options.output.string()));
    } else if (wantsText && !script.empty()) {
        printText(script);
    } else if (wantsText) {
        printHeading("", *plan.checkpoint, "--root");
        printLine(fmt::format("{} {}: {}", outcome.verb, options.output.string(), headlineOf(job)));
        for (const std::string& line : summaryLines(job, mostNames)) {
            printLine("  " + line);
        }
        if (options.resume && outcome.isWritten && arguments.slurmTasks == 0 && !arguments.part) {
            printLine(result.resumedBytes > 0 ? fmt::format("  resumed after {}", shortBytes(result.resumedBytes))
                                              : "  started afresh: no unfinished export has these sources and rules");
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
