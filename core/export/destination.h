#pragma once

#include "core/export/manifest.h"
#include "core/export/options.h"
#include "core/remap/plan.h"

/// Whether an output may go where it is told to.
namespace ckptscope {

/// The output's path without a trailing slash.
std::filesystem::path targetOf(const ExportOptions& options);
/// An empty folder does not count, as there is nothing in it to lose.
bool outputExists(const ExportOptions& options);

/// Both sides, and the donors, adapters and further sources.
std::vector<CheckpointPtr> checkpointsOf(const Plan& plan, const ExportOptions& options);
/// Every file that the plan or the options read, and a run's other steps.
std::vector<std::filesystem::path> inputsOf(const Plan& plan, const ExportOptions& options);
/// Throws if `target` is one of the inputs, belongs to one or holds one, also through a link.
void refuseOverwritingInput(const std::filesystem::path& target, const std::vector<std::filesystem::path>& inputs);

/// Throws unless the output can be written with these options and lose nothing but an earlier export.
void checkDestination(const ExportOptions& options, const std::vector<std::filesystem::path>& inputs);
/// The part of that check which reads all the weights of a folder that is to be replaced.
class ReplacedWeights {
public:
    explicit ReplacedWeights(const ExportOptions& options);
    /// Throws if they have changed since an export wrote them. A later call reads them only if a file's time differs.
    void requireUnchanged(const std::stop_token& stop = {});

private:
    std::filesystem::path m_target;
    std::map<std::filesystem::path, std::filesystem::file_time_type> m_checked;
};

/// A warning if the output would be found before an input in its folder by from_pretrained.
std::optional<std::string> shadowingWarning(const ExportOptions& options,
                                            const std::vector<std::filesystem::path>& inputs);
void checkFreeSpace(const std::filesystem::path& target, int64_t bytes);

} // namespace ckptscope
