#pragma once

#include "core/tensor/checkpoint.h"

/// What describe_model.py records about a model, in a spec or beside its initial values.
namespace ckptscope {

/// Null for any other file.
const Node* descriptionIn(const Contents& contents);
/// The text of the config that the model was built with; empty if it has none.
std::string recordedConfigText(const Contents& contents);

} // namespace ckptscope
