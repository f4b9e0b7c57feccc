#pragma once

#include "core/tensor/node.h"

/// The empty tensors that ZeRO-3 leaves in a state dict.
namespace ckptscope::deepspeed {

bool isPlaceholder(const Recipe& tensor);
Tensor notSaved(const Recipe& placeholder);
/// Under ZeRO-3 a plain `state_dict()` holds placeholders of shape [0]. If a dict has more weights like that than
/// whole matrices, this marks its empty floating vectors as not saved.
void markPlaceholders(Node& tree);
/// About the empty weights that markPlaceholders left as they are.
std::optional<std::string> doubtAboutEmptyWeights(const Node& tree);

} // namespace ckptscope::deepspeed
