#pragma once

#include "core/formats/deepspeed/tag_files.h"
#include "core/pickle/object.h"

/// Which of the layouts that DeepSpeed records are understood.
namespace ckptscope::deepspeed {

/// From rank 0's model states, like those below.
bool isPipelineRun(const pickle::Object& modelStates);
/// Above 1 if the numbers of the parts are those of Ulysses.
int64_t sequenceRanksOf(const pickle::Object& modelStates, const TagFiles& files);
/// Whether a part holds slices of tensors, and not a pipeline stage.
bool isSplitOverParts(const pickle::Object& modelStates, const TagFiles& files);
/// Why the weights cannot be read, or nothing.
std::string whyLayoutIsUnread(const pickle::Object& modelStates, bool isSplitUnrecorded);
/// Entries that look like DeepSpeed's own and are not known. The trainer's own lie beside them, under any names.
std::vector<std::string> unknownModelStates(const pickle::Object& modelStates);

/// Throws if a rank's `optimizer_state_dict` has an entry that is not known, since it could move the partitions.
void requireKnownOptimizerState(const pickle::Object& state);

} // namespace ckptscope::deepspeed
