#pragma once

#include "core/tensor/recipe.h"
#include "core/values/heatmap.h"
#include "core/values/slabs.h"
#include "core/values/statistics.h"

namespace ckptscope {

/// What one pass over a tensor tells.
struct Survey {
    Statistics statistics{};
    Heatmap heatmap{};
    /// The share that has been read.
    double share = 0;
};

struct SurveyOptions {
    Extent mostCells{64, 64};
    /// Of the tensor's matrixOf; all of it if unset.
    std::optional<Region> region{};
    /// Without them, only the heatmap is made, and LibTorch is not needed.
    bool withStatistics = true;
    /// Called after each slab with the survey so far, from the working threads, one at a time.
    std::function<void(const Survey&)> partial{};
};

/// Reads asReal(tensor), which has values, in slabs.
Survey surveyOf(const Tensor& tensor, const SurveyOptions& options = {}, const Work& work = {});

} // namespace ckptscope
