#pragma once

#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/ranks/state_dict.h"

#include <set>

/// AutoTP, by the map in which it records where each rank's piece of each parameter belongs.
namespace ckptscope::deepspeed {

/// From rank 0's model states. It is 1 unless there is such a map, and nothing else divides the model.
int64_t recordedTensorRanks(const pickle::Object& modelStates, const TagFiles& files);

/// A weight that the map does not place is unreadable.
StateDict joinAsRecorded(const std::vector<StateDict>& ranks, const pickle::Object& modelStates,
                         const std::set<std::string>& buffers);

} // namespace ckptscope::deepspeed
