#pragma once

#include "core/formats/ranks/state_dict.h"

namespace ckptscope {

/// An optimizer's parameter groups, each in the model's order.
using MasterGroups = std::vector<std::vector<Tensor>>;

/// From a list of lists of tensors. A group that is one flat tensor is cut up by the weights that it rounds to.
MasterGroups readMasterGroups(TorchFile& file, const pickle::Object& groups, const StateDict& state);

/// Puts masters that have no names in the place of the weights that they round to, going by a sample of each.
/// Where that does not settle it, the 16-bit weight stays, and the warning that is returned says so.
std::optional<std::string> adoptUnnamedMasters(const MasterGroups& groups, StateDict& state);

} // namespace ckptscope
