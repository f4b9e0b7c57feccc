#pragma once

#include "core/remap/companions.h"
#include "core/text/json.h"

/// Weights that a module computes from several tensors, as the rules that fold them see them.
namespace ckptscope {

/// "conv.weight" for conv.weight_v, conv.weight_orig and conv.parametrizations.weight.original1.
std::string computedWeightOf(std::string_view key);
/// The kind of rule that folds a Companion's scheme; empty if none does.
std::string_view ruleThatFolds(std::string_view scheme);
/// The rule, without its pattern, that makes a weight norm whose gain has this name and shape.
Json unfoldingFor(std::string_view gainKey, const Shape& gain);

} // namespace ckptscope
