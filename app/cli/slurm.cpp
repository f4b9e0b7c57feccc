#include "app/cli/slurm.h"

#include "app/cli/progress_line.h"
#include "core/export/destination.h"
#include "core/export/draft/to_disk.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/piped_process.h"
#include "core/io/platform/system.h"
#include "core/io/stopping.h"
#include "core/places/place.h"
#include "core/text/strings.h"
#include "core/translate/shell_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

namespace ckptscope::cli {
namespace {

/// Also after a failed task, since it can then say what is missing, where it would otherwise wait for ever.
constexpr const char* afterArray = "--dependency=afterany:";

/// As a shell would split them, but with nothing expanded.
std::vector<std::string> wordsIn(const std::string& text)
{
    std::vector<std::string> words;
    bool isInWord = false;
    char quote = 0;
    for (const char letter : text) {
        if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
            isInWord = false;
            continue;
        }
        if (!std::exchange(isInWord, true)) {
            words.emplace_back();
        }
        if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
            quote = quote == 0 ? letter : '\0';
        } else {
            words.back() += letter;
        }
    }
    if (quote != 0) {
        throw Error(ErrorKind::BadArgument, {}, "a quote in --sbatch is not closed",
                    R"(Write it like --sbatch "-p cpu --time=30")");
    }
    return words;
}

/// Of what `scontrol show job` prints.
std::string jobField(const std::string& shown, const std::string& name, const char* ends)
{
    const size_t start = shown.find(" " + name + "=");
    const std::string rest = start == std::string::npos ? "" : shown.substr(start + name.size() + 2);
    return rest.substr(0, rest.find_first_of(ends));
}

std::vector<std::string> linesStartingWith(const std::string& file, std::string_view start)
{
    std::vector<std::string> lines;
    std::ifstream log(file);
    for (std::string line; std::getline(log, line);) {
        if (line.starts_with(start)) {
            lines.push_back(line.substr(start.size(), line.size() - start.size() - (line.ends_with('.') ? 1 : 0)));
        }
    }
    return lines;
}

void requireDisk(const ExportJob& job)
{
    if (hasScheme(job.options.output)) {
        throw Error(ErrorKind::BadArgument, job.options.output,
                    "the parts of an export need a disk that all nodes share",
                    "Give a path on such a disk, and upload the result");
    }
}

} // namespace

SlurmExport::SlurmExport(const ExportArguments& arguments, const Plan& plan, const ExportJob& job)
    : m_arguments(arguments), m_plan(plan), m_job(job)
{
    requireDisk(job);
    for (const CheckpointPtr& input : checkpointsOf(plan, job.options)) {
        if (needsSecrets(input->path())) {
            throw Error(ErrorKind::BadArgument, input->path(),
                        "a URL's password or query is never written into a job's script",
                        "Download the file or give it as s3://, or leave out --slurm");
        }
    }
    sbatchWith({});
}

/// With the step, the rules and the paths spelled out, since the run and the rules file may change while it is queued.
std::string SlurmExport::commandFor(const std::string& partWord) const
{
    CommandOptions command{m_arguments.inputs.checkpoint.options, m_arguments.inputs.modelOptions, m_job.options};
    command.exporting.output = absolute(m_job.options.output);
    command.program = programPath();
    return exportCommand(m_plan, command, "--part " + partWord);
}

std::string SlurmExport::jobScript(const std::string& partWord) const
{
    return "#!/usr/bin/env bash\nexec " + commandFor(partWord);
}

std::string SlurmExport::arrayOption() const
{
    return fmt::format("--array=0-{}", m_arguments.slurmTasks - 1);
}

std::string SlurmExport::taskWord() const
{
    return fmt::format("\"$SLURM_ARRAY_TASK_ID/{}\"", m_arguments.slurmTasks);
}

std::vector<std::string> SlurmExport::sbatchWith(const std::string& option) const
{
    // Of two equal options, the later holds.
    std::vector<std::string> command{"sbatch", "--parsable", "--job-name=ckptscope", "--ntasks=1", "--requeue"};
    for (const std::string& options : m_arguments.sbatch) {
        std::ranges::move(wordsIn(options), std::back_inserter(command));
    }
    command.push_back(option);
    return command;
}

std::string SlurmExport::script() const
{
    const auto shellLine = [this](const std::string& option) {
        std::vector<std::string> words = sbatchWith(option);
        std::ranges::transform(words, words.begin(), shellWord);
        return fmt::format("{}", fmt::join(words, " "));
    };
    return fmt::format(
        "#!/usr/bin/env bash\nset -e\n{}\narray=$({} <<'JOB'\n{}JOB\n)\n\n{}\"${{array%%;*}}\" <<'JOB'\n{}JOB\n",
        commandFor("prepare"), shellLine(arrayOption()), jobScript(taskWord()), shellLine(afterArray),
        jobScript("publish"));
}

std::string SlurmExport::submitJob(const std::string& option, const std::string& partWord)
{
    Captured sbatch;
    try {
        sbatch = runCapturing(sbatchWith(option), jobScript(partWord));
    } catch (const Error& error) {
        throw Error(error.kind(), error.file(), error.cause(),
                    "Run this on a node that can submit Slurm jobs, or leave out --slurm");
    }
    const std::vector<std::string_view> answer = split(split(trimmed(sbatch.output), '\n').back(), ';');
    if (sbatch.exitCode != 0 || !parseNatural(answer[0])) {
        throw Error(ErrorKind::Refused, m_job.options.output,
                    fmt::format("Slurm took no job: {}", fmt::join(split(trimmed(sbatch.errors), '\n'), "; ")),
                    "Check --slurm against the cluster's MaxArraySize, and give what it asks for with --sbatch");
    }
    m_cluster = answer.size() > 1 ? answer[1] : "";
    return std::string(answer[0]);
}

void SlurmExport::submit(const std::stop_token& stop)
{
    prepareParts(m_job, stop);
    try {
        m_arrayId = submitJob(arrayOption(), taskWord());
        m_finalId = submitJob(afterArray + m_arrayId, "publish");
    } catch (const Error&) {
        if (!m_arrayId.empty()) {
            runCapturing(onOurCluster({"scancel", m_arrayId}));
        }
        if (!m_job.options.resume) {
            recoverOutput(targetOf(m_job.options));
        }
        throw;
    }
}

std::vector<std::string> SlurmExport::onOurCluster(std::vector<std::string> command) const
{
    if (!m_cluster.empty()) {
        command.insert(command.begin() + 1, "--clusters=" + m_cluster);
    }
    return command;
}

/// Returns what scontrol says of it in the end. sacct would need a database, which not every cluster has.
std::string SlurmExport::awaitFinalJob(ProgressLine& progress) const
{
    constexpr std::string_view endStates =
        " COMPLETED FAILED CANCELLED TIMEOUT NODE_FAIL OUT_OF_MEMORY BOOT_FAIL DEADLINE PREEMPTED ";
    constexpr std::chrono::milliseconds longestPause(10'000);
    constexpr int mostSilences = 30;
    const std::string fingerprint = m_job.fingerprint();
    std::chrono::milliseconds pause(200);
    for (int silences = 0;; pause = std::min(pause * 11 / 10, longestPause)) {
        sleepUnlessStopped(pause);
        const Captured shown = runCapturing(onOurCluster({"scontrol", "show", "job", m_finalId}));
        if (contains(endStates, " " + jobField(shown.output, "JobState", " \n") + " ")) {
            return shown.output;
        }
        silences = shown.exitCode == 0 ? 0 : silences + 1;
        if (silences > mostSilences || contains(shown.errors, "Invalid job id")) {
            throw Error(ErrorKind::Io, m_job.options.output,
                        fmt::format("Slurm no longer tells of the job {}", m_finalId),
                        "Look at its log, and at the output");
        }
        if (const std::optional<int64_t> written = bytesInParts(m_job, fingerprint)) {
            progress.show(*written, m_job.dataBytes());
        }
    }
}

std::vector<std::string> SlurmExport::follow(ProgressLine& progress, const std::stop_token& stop) const
{
    std::string shown;
    try {
        const StopScope scope(stop);
        shown = awaitFinalJob(progress);
    } catch (const Cancelled&) {
        throw Error(ErrorKind::Refused, m_job.options.output, "it is no longer followed, but its jobs go on",
                    fmt::format("End them with `scancel {} {}`", m_finalId, m_arrayId));
    }
    const std::string log = jobField(shown, "StdErr", "\n");
    if (const std::string state = jobField(shown, "JobState", " \n"); state != "COMPLETED") {
        const std::vector<std::string> said = linesStartingWith(log, "ckptscope: ");
        throw Error(ErrorKind::Refused, said.empty() ? m_job.options.output.string() : "",
                    said.empty() ? fmt::format("the final job {} has ended as {}", m_finalId, state) : said.back(),
                    WayOut(fmt::format("The tasks are the job {}, and the final job's log is {}", m_arrayId, log))
                        .then(said.empty() ? Remedy::Resume : WayOut()));
    }
    if (std::error_code ignored; !std::filesystem::exists(log, ignored)) {
        return {"The final job's log, which has any warnings about the values, is not visible from here: " + log};
    }
    return linesStartingWith(log, "warning: ");
}

ExportResult runPart(const ExportJob& job, const std::string& part, const std::stop_token& stop)
{
    requireDisk(job);
    if (part == "prepare") {
        prepareParts(job, stop);
        return {};
    }
    if (part == "publish") {
        return publishParts(job, stop);
    }
    const std::vector<std::string_view> numbers = split(part, '/');
    const std::optional<int64_t> index = parseNatural(numbers.front());
    const std::optional<int64_t> count = parseNatural(numbers.back());
    if (numbers.size() != 2 || !index || !count || *index >= *count || *count > mostSlurmTasks) {
        throw Error(ErrorKind::BadArgument, {}, fmt::format("'{}' is no part", part),
                    "Give prepare, publish, or a number from 0 and a count, like 3/8");
    }
    return writePart(job, *index, *count, stop);
}

} // namespace ckptscope::cli
