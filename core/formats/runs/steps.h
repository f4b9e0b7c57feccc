#pragma once

#include "core/tensor/checkpoint.h"

/// A run folder holds the checkpoints of one training run, one for each saved step.
namespace ckptscope {

/// The file by which a folder shows that an export wrote it.
constexpr std::string_view exportManifestName = ".ckptscope-export.json";

/// Oldest first, with any exports that are named like steps. Empty if the folder is no run.
std::vector<Step> listSteps(const FolderPtr& folder);

/// A cheap test, by the location alone, of whether its folder may be a run.
bool couldBeStep(const Location& location);
/// The part of that for a folder which needs no listing.
bool isNamedLikeStep(const std::string& folder);

/// Whether a step is named like the `chosen` one, or as Lightning names them. An export such as "step9-fp32.pt" is not.
bool isNamedByTrainer(const Step& step, const std::string& chosen);

struct StepChoice {
    Step step;
    /// "`latest` names it".
    std::string reason;
};

/// By its name, or else by its number. Beside a trainer's steps, an export is found only by its name.
StepChoice findStep(const Folder& folder, const std::vector<Step>& steps, const std::string& wanted);
/// What the run's tracker file names, if it has one. Refuses if that is absent: an older step is not taken in silence.
std::optional<StepChoice> trackedStep(const Folder& folder, const std::vector<Step>& steps);
/// Of the trainer's own, unless all are exports.
StepChoice newestStep(const std::vector<Step>& steps);

} // namespace ckptscope
