#pragma once

#include "core/export/options.h"
#include "core/remap/plan.h"

#include <unordered_set>

namespace ckptscope {

struct OutputTensor {
    std::string key;
    Tensor tensor;
    /// As written.
    DType dtype = DType::F32;

    int64_t byteSize() const { return tensor->count() * sizeOf(dtype); }
};

/// A checkpoint that was given to fill from.
struct Donor {
    std::string path{};
    /// How many keys it gave.
    int64_t keys = 0;
};

/// The keys that come from one of several sources.
struct Share {
    /// "checkpoint", "average" or "@decoder".
    std::string name{};
    std::string path{};
    /// The two, as a sentence has them.
    std::string text{};
    std::vector<std::string> keys{};
};

/// What an export would write, and what it would not.
struct Selection {
    std::vector<OutputTensor> tensors{};
    int64_t fromCheckpoint = 0;
    /// Model keys whose values come from elsewhere.
    std::vector<std::string> filled{};
    /// Model keys that the output lacks, so that loading it needs `strict=False`.
    std::vector<std::string> leftOut{};
    /// Checkpoint keys that the output does not use.
    std::vector<std::string> leftBehind{};
    std::vector<std::string> warnings{};
    /// Parallel to the options' `fill`.
    std::vector<Donor> donors{};
    /// Empty unless the rules bring in further sources.
    std::vector<Share> shares{};
};

/// Refuses, with an Error, whatever could load and still be the wrong model.
Selection selectTensors(const Plan& plan, const ExportOptions& options);

/// To tell which tensors an output has, under whatever name.
std::unordered_set<const Recipe*> recipesOf(const std::vector<OutputTensor>& tensors);

} // namespace ckptscope
