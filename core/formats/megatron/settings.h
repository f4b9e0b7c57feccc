#pragma once

#include "core/tensor/checkpoint.h"

/// The settings of a run that change what its saved weights mean, in any of Megatron's formats.
namespace ckptscope::megatron {

/// Refuses or doubts the weights under "model" as the run's `args` call for, or Megatron Bridge's run_config.yaml.
Contents heedingSettings(Contents contents, const Folder& folder);

/// The same for one rank's file away from its folder, whose `args` may also show that there were others.
void heedSettingsOfLoneFile(Contents& contents);

} // namespace ckptscope::megatron
