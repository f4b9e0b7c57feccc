#pragma once

#include "core/export/selection.h"
#include "core/text/json.h"

namespace ckptscope {

struct FolderConfig {
    /// Null if none is known to fit the weights.
    Json json{};
    /// Where it lay, and where the model's own code would be; null for one that a spec carries.
    FolderPtr folder{};
    /// Which names the weights files, also where the config itself does not fit.
    bool isOfDiffusers = false;
};

/// The model's config, or else the checkpoint's if the keys still have its layout, with its dtype, vocabulary, tie and
/// quantization as the result has them. Refuses weights that from_pretrained would misread under it, and warns of the
/// rest.
FolderConfig folderConfigOf(const Plan& plan, Selection& selection);

} // namespace ckptscope
