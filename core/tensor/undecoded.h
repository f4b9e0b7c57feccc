#pragma once

#include "core/tensor/node.h"

/// Values that stand where a weight would, and are no tensor that a reader could decode. They stay, as unreadable
/// weights.
namespace ckptscope {

/// Whether a value is one by its own name and contents, wherever it lies.
bool isUndecodedWeight(const Node& value);
/// The same for a value with tensors beside it, where less is needed to take it for a weight.
bool isUndecodedBesideTensors(const Node& value);
/// Whether it is what an unknown function would make of tensors. Those are its raw parts, and never a weights root.
bool isMadeOfTensors(const Node& value);
/// What stands for such a value.
Tensor undecodedTensor(const Node& value);

bool holdsAnyTensor(const Node& node);
/// Whether a key's last segment is `weight` or `bias`.
bool namesWeightOrBias(std::string_view key);

} // namespace ckptscope
