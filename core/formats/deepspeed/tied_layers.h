#pragma once

#include "core/formats/ranks/state_dict.h"

namespace ckptscope::deepspeed {

/// A pipeline's tied layer is `tied_modules.KEY` in the live model and in the optimizer, but it is saved under the
/// number of each layer that uses it, and nothing records the link. This finds the link by the values, and renames
/// those layers. Returns a note for each link.
std::vector<std::string> restoreTiedLayers(const std::vector<NamedTensor>& masters, StateDict& state);

} // namespace ckptscope::deepspeed
