#pragma once

#include "core/export/selection.h"
#include "core/text/json.h"

/// The `__metadata__` of safetensors files, where loaders look for such things as a LoRA's alpha.
namespace ckptscope {

/// The checkpoint's entries that are true of the output too, apart from "format". Warns of those that a loader will
/// miss.
Json carriedMetadata(const Plan& plan, Selection& selection);

/// A torch file has no place for any of them.
void warnOfMetadataLostInTorch(const Plan& plan, Selection& selection);

} // namespace ckptscope
