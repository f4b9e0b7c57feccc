#pragma once

#include "core/formats/deepspeed/overlay.h"

/// DeepSpeed names parameters as `named_parameters()` does, and a module's hooks may give its state dict other keys.
namespace ckptscope::deepspeed {

/// A parameter's key in `state`, without the wrappers that PyTorch leaves out of a state dict.
std::string keyInModule(const std::string& name, const StateDict& state);

/// Gives all of an overlay's names as `state` has them. A weight that seems to be there under another key is
/// unreadable. Returns whether there is such a weight.
bool matchModuleNames(Overlay& overlay, const StateDict& state);

} // namespace ckptscope::deepspeed
