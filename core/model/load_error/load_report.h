#pragma once

#include "core/tensor/shape.h"

#include <string>
#include <string_view>

namespace ckptscope {

/// What a loader printed about the keys that did not load. Each key occurs once in a list, in the text's order.
struct LoadReport {
    struct Mismatch {
        std::string key;
        Shape inCheckpoint;
        Shape inModel;
    };

    std::vector<std::string> missing{};
    std::vector<std::string> unexpected{};
    std::vector<Mismatch> mismatches{};
    /// Whether the loader would have named unexpected keys if there were any. FunASR's does not.
    bool coversUnexpected = false;
    /// The loader threw keys of the wrong shape out, and then called them missing too.
    bool discardsMismatches = false;
    /// transformers renames some keys before it compares them, and folds layer numbers in its table.
    bool isFromTransformers = false;
    /// The text ends at a key, without the full stop with which PyTorch ends its lists.
    bool mayBeCut = false;
    /// A sentence for each part of the text that was not understood, and may hide a key.
    std::vector<std::string> doubts{};
    /// The text has what load_state_dict returns when nothing is wrong.
    bool saysAllMatched = false;

    bool empty() const { return missing.empty() && unexpected.empty() && mismatches.empty(); }
};

/// Finds the lists in any text, such as a whole log, wherever its lines are broken. Throws an Error if one is cut off.
LoadReport parseLoadReport(std::string_view text);

} // namespace ckptscope
