#pragma once

#include "core/tensor/checkpoint.h"

/// A run folder holds the checkpoints of one training run, one for each saved step.
namespace ckptscope {

/// Oldest first. Empty if the folder is no run.
std::vector<Step> listSteps(const FolderPtr& folder);

/// A cheap test, by the location alone, of whether its folder may be a run.
bool couldBeStep(const Location& location);

struct StepChoice {
    Step step;
    /// "`latest` names it".
    std::string reason;
};

/// By its name, or else by its number.
StepChoice findStep(const Folder& folder, const std::vector<Step>& steps, const std::string& wanted);
/// What the run's tracker file names, if it has one. Refuses if that is absent: an older step is not taken in silence.
std::optional<StepChoice> trackedStep(const Folder& folder, const std::vector<Step>& steps);
StepChoice newestStep(const std::vector<Step>& steps);

} // namespace ckptscope
