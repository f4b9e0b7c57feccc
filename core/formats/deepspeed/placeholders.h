#pragma once

#include "core/tensor/node.h"

/// The empty tensors that ZeRO-3 leaves in a state dict.
namespace ckptscope::deepspeed {

bool isPlaceholder(const Recipe& tensor);
Tensor notSaved(const Recipe& placeholder);
/// Under ZeRO-3 a plain `state_dict()` holds placeholders of shape [0]. If a dict has a weight or bias like that,
/// this marks its empty floating vectors as not saved.
void markPlaceholders(Node& tree);

} // namespace ckptscope::deepspeed
