#include "core/translate/host_export.h"

#include "core/export/draft/fingerprint.h"
#include "core/formats/config_file.h"
#include "core/formats/spec/spec.h"
#include "core/io/error.h"
#include "core/model/model.h"
#include "core/places/ssh/client.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/translate/loading_line.h"

#include <fmt/format.h>

#include <array>

namespace ckptscope {
namespace {

constexpr int exitNotInstalled = 127;
constexpr int exitOfSsh = 255;

/// A command over ssh gets a bare PATH, where a login has the cluster's modules.
constexpr std::string_view findingTheProgram =
    R"sh(PATH=$PATH:$(bash -lc 'printf "\n%s" "$PATH"' </dev/null 2>/dev/null | tail -n 1):$HOME/.local/bin:$HOME/bin
command -v ckptscope >/dev/null || exit 127
)sh";

/// Without a terminal, nothing but the end of its input tells a command that ssh has gone.
constexpr std::string_view endingWithTheInput = R"sh(job=$!
{ cat <&3; kill $job; } >/dev/null 2>&1 &
wait $job
status=$?
kill $! 2>/dev/null
)sh";

std::string fromHome(const std::string& path)
{
    return path.starts_with("~/") ? "." + path.substr(1) : path;
}

std::optional<std::string> nameOnHost(const RemotePlace& host, const std::filesystem::path& path)
{
    const std::optional<RemotePlace> place = remotePlaceOf(path);
    if (!place || place->kind != RemotePlace::Kind::Ssh) {
        return place ? std::optional(place->text()) : std::nullopt;
    }
    if (place->store != host.store) {
        return std::nullopt;
    }
    return place->path.starts_with("~/") ? fromHome(place->path) : "/" + place->path;
}

Error unreadableOn(const RemotePlace& host, const std::string& path)
{
    return {ErrorKind::Refused, path, fmt::format("the export needs its files, which {} cannot read", host.store),
            "Open a copy that lies on the host, or run the export on this machine"};
}

CommandOptions commandThere(const RemotePlace& host, const ExportJob& job, const HostExport& request)
{
    CommandOptions command = request.command;
    command.rulesFile.clear();
    command.exporting = job.options;
    command.exporting.output = fromHome(job.options.output);
    command.pathThere = [host](const std::filesystem::path& path) {
        const std::optional<std::string> name = nameOnHost(host, path);
        return name ? *name : throw unreadableOn(host, path);
    };
    return command;
}

/// The names and shapes of a model that is on this machine, and its config.
std::map<std::string, std::string> modelFiles(const Checkpoint& model, bool isError)
{
    const Contents& contents = model.contents();
    std::map<std::string, std::string> files{
        {"model", isError ? decodeText(contents.files[0]->readAll(limits::textBytes)) : specText(model)}};
    for (const char* name : {modelConfigName, "params.json"}) {
        if (contents.folder && contents.folder->hasFile(name)) {
            files[name] = decodeText(contents.folder->open(name)->readAll(limits::jsonBytes));
        }
    }
    return files;
}

/// Takes the host's lines as they come.
struct HostOutput {
    const ExportProgress& progress;
    std::string unfinished{};
    std::vector<std::string> warnings{};
    std::string error{};
    std::string lastLine{};

    void take(std::string_view bytes)
    {
        unfinished += bytes;
        for (size_t end = 0; (end = unfinished.find('\n')) != std::string::npos; unfinished.erase(0, end + 1)) {
            const std::string line = unfinished.substr(0, end);
            const std::string said = line.substr(std::min(line.find(' ') + 1, line.size()));
            if (line.starts_with(progressMark)) {
                progress(parseNatural(said).value_or(0), 100);
            } else if (line.starts_with("warning: ")) {
                warnings.push_back(said);
            } else if (line.starts_with("ckptscope: ")) {
                error = said;
            } else {
                lastLine = line;
            }
        }
    }
};

} // namespace

std::optional<RemotePlace> hostOf(const Plan& plan)
{
    const std::string& path = plan.checkpoint->path();
    return path.starts_with("ssh://") ? remotePlaceOf(path) : std::nullopt;
}

bool outputExistsOnHost(const Plan& plan, const ExportOptions& options)
{
    const std::string path = fromHome(options.output);
    try {
        const Location found = locate(
            hasScheme(path) ? path : hostOf(plan)->at(path.starts_with('/') ? path.substr(1) : "~/" + path).text());
        return !found.file.empty() || !found.folder->list().empty();
    } catch (const Error&) {
        return false; // the export there checks for itself
    }
}

std::string hostCommand(const Plan& plan, const ExportJob& job, const HostExport& request)
{
    return exportCommand(plan, commandThere(*hostOf(plan), job, request),
                         wordsForHost({}, request.slurmTasks, request.sbatch));
}

std::string loadingLineOnHost(const ExportJob& job)
{
    return loadingLine(job, fromHome(job.options.output));
}

std::string hostScript(const Plan& plan, const ExportJob& job, const HostExport& request)
{
    const RemotePlace host = *hostOf(plan);
    CommandOptions command = commandThere(host, job, request);
    const std::string work = hostWorkOf(plan, job, SeenFrom::Window);
    std::string sending;
    std::string clearing;
    if (plan.model && !nameOnHost(host, wholePath(plan.model->path()))) {
        // A folder takes the tokenizer and more from the model's.
        if (plan.model->hasValues() && (!job.selection.filled.empty() || job.format == OutputFormat::Folder)) {
            throw unreadableOn(host, plan.model->path());
        }
        // In the home folder, which Slurm's nodes share.
        const std::string folder = "./.ckptscope-model-" + work;
        sending = fmt::format("mkdir -p {} || exit\n", folder);
        for (const auto& [name, text] : modelFiles(*plan.model, isFromError(plan.model))) {
            sending += fmt::format("printf %s {} >{}/{} || exit\n", shellWord(text), folder, name);
        }
        clearing = fmt::format("{}rm -r {}\n", request.slurmTasks > 0 ? "[ $status != 0 ] || " : "", folder);
        command.modelFile = folder + "/model";
    }
    const std::string running =
        exportCommand(plan, command, wordsForHost(work, request.slurmTasks, request.sbatch) + " </dev/null 2>&1 &");
    // In braces, so that bash has read all of it before `cat` reads on.
    return fmt::format("{{\n{}{}exec 3<&0\n{}{}{}exit $status\n}}\n", findingTheProgram, sending, running,
                       endingWithTheInput, clearing);
}

ExportResult runOnHost(const Plan& plan, const ExportJob& job, const HostExport& request,
                       const ExportProgress& progress, const std::stop_token& stop)
{
    const std::string host = hostOf(plan)->store;
    const std::string script = hostScript(plan, job, request);
    const std::unique_ptr<PipedProcess> ssh = ssh::start(host, {}, "bash -s");
    const std::stop_callback onStop(stop, [&ssh] { ssh->closeInput(); });
    ssh->send(script);

    HostOutput output{progress};
    std::array<char, 4096> buffer{};
    constexpr int mostWaitsAfterStop = 100;
    int waits = 0;
    for (std::optional<size_t> count; count != 0; output.take({buffer.data(), count.value_or(0)})) {
        count = ssh->receive(buffer, std::chrono::milliseconds(100));
        if (stop.stop_requested() && !count && ++waits > mostWaitsAfterStop) {
            throw RemoteFailure("ssh://" + host, "the host has not confirmed that the export was cancelled",
                                "Look at the output there");
        }
    }
    const int status = ssh->exitCode();
    if (status == 0) {
        std::erase_if(output.warnings, [&job](const std::string& each) {
            return std::ranges::count(job.selection.warnings, each, printable) > 0;
        });
        return {.warnings = output.warnings};
    }
    if (stop.stop_requested() && request.slurmTasks == 0 && status != exitOfSsh) {
        throw Cancelled();
    }
    if (status == exitOfSsh) {
        throw ssh::failureOf(host, ssh->errors());
    }
    if (status == exitNotInstalled) {
        throw Error(ErrorKind::NotFound, "ssh://" + host, "ckptscope is not installed there",
                    "Unpack the archive of version " CKPTSCOPE_VERSION
                    " on the host, and link its bin/ckptscope into ~/.local/bin. It needs no root. "
                    "Or run the export on this machine");
    }
    std::string said = !output.error.empty() ? output.error : output.lastLine + std::string(trimmed(ssh->errors()));
    said.erase(said.find_last_not_of('.') + 1);
    throw Error(ErrorKind::Refused, "ssh://" + host,
                said.empty() ? fmt::format("the export ended with the status {}", status) : said);
}

} // namespace ckptscope
