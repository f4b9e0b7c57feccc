#pragma once

#include "core/export/selection.h"
#include "core/text/json.h"

/// The settings of a transformers config that must follow the embedding and the head. Both add to the warnings.
namespace ckptscope {

/// `resized` gives the new sizes of vocabularies by the ones that the config was written for.
void fitVocabularySize(Json& config, const std::map<int64_t, int64_t>& resized, Selection& selection);

/// Reads the head and the embedding, up to their first difference, if they are two tensors under a config that ties
/// them.
void fitTie(Json& config, Selection& selection);

} // namespace ckptscope
