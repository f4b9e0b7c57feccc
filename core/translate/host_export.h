#pragma once

#include "core/export/export.h"
#include "core/places/place.h"
#include "core/translate/shell_command.h"

/// An export that runs on the ssh host of its checkpoint, so that no weights come to this machine.
namespace ckptscope {

/// Starts the lines in which the command there tells its progress, in percent.
constexpr std::string_view progressMark = "progress: ";

struct HostExport {
    /// Its output is a path on the host, from the home folder unless it starts with a slash.
    CommandOptions command{};
    /// 0 to run in the login session itself.
    int slurmTasks = 0;
    std::string sbatch{};
};

/// Unset unless the checkpoint was opened over ssh.
std::optional<RemotePlace> hostOf(const Plan& plan);
bool outputExistsOnHost(const Plan& plan, const ExportOptions& options);

/// The command to type there. Throws an Error if it would name a file of this machine.
std::string hostCommand(const Plan& plan, const ExportJob& job, const HostExport& request);
/// As loadingLine, for Python that runs there in the home folder.
std::string loadingLineOnHost(const ExportJob& job);
/// What bash runs there. `job` is from layOutExport. Throws an Error if it needs values that are only on this machine.
std::string hostScript(const Plan& plan, const ExportJob& job, const HostExport& request);
/// Progress is in percent. A stop ends the export there, but not Slurm's jobs.
ExportResult runOnHost(const Plan& plan, const ExportJob& job, const HostExport& request,
                       const ExportProgress& progress, const std::stop_token& stop);

} // namespace ckptscope
