#pragma once

#include "core/learn/script.h"
#include "core/learn/side.h"

/// What must be computed before any values can be compared: folds and interpolations.
namespace ckptscope::learn {

/// For each kind of companion that the sources have and the targets lack, the rule that folds it.
Rules companionFolds(const std::vector<NamedTensor>& sources, const std::vector<NamedTensor>& targets);

/// The folds of batch norms that give weights of the target.
Rules batchNormFolds(Side& from, Side& to);

/// The interpolations of position embeddings that give tensors of the target.
Rules interpolations(const Side& from, Side& to);

/// If only the targets have weight norm, makes them the plain weights, and returns the steps that unfold those.
std::vector<KeyStep> takeOutWeightNorms(const std::vector<NamedTensor>& sources, std::vector<NamedTensor>& targets);

} // namespace ckptscope::learn
