#pragma once

#include "core/export/options.h"
#include "core/formats/open.h"
#include "core/remap/plan.h"

namespace ckptscope {

/// How a side was opened, and what to export; all that a command needs beyond the Plan.
struct CommandOptions {
    OpenOptions checkpoint{};
    OpenOptions model{};
    ExportOptions exporting{};
    /// A file that holds exactly the plan's rules. If empty, they are written into the command.
    std::filesystem::path rulesFile{};
    std::string program = "ckptscope";
    /// For a command that runs elsewhere: what a whole path or place is called there.
    std::function<std::string(const std::filesystem::path&)> pathThere{};
    /// Takes the place of the model, with its root and its step.
    std::string modelFile{};
};

/// Options with which the plan exports as it stands: kept keys come from the model if it has values, or are left out.
ExportOptions suggestedExport(const Plan& plan);

/// The `ckptscope export` command for a POSIX shell that does what the plan and the options say.
std::string exportCommand(const Plan& plan, const CommandOptions& options);

/// The same with more words at its end, which are quoted already.
std::string exportCommand(const Plan& plan, const CommandOptions& options, const std::string& moreWords);

/// Those words for an export on a host that a window has asked for. `work` is from workPartOf.
std::string wordsForHost(const std::string& work, int slurmTasks, const std::string& sbatch);

/// One word that the shell takes literally, with no control character left bare.
std::string shellWord(std::string_view text);

} // namespace ckptscope
