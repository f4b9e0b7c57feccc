#pragma once

#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/ranks/state_dict.h"

/// Puts ZeRO's flat per-rank partitions back together as named weights.
namespace ckptscope::deepspeed {

struct Parameter {
    std::string name;
    Shape shape;
};
/// For each optimizer group, in the stored order.
using ParameterGroups = std::vector<std::vector<Parameter>>;

/// From `param_shapes`: a list of dicts, or before DeepSpeed 0.5.4 a single one.
ParameterGroups parseShapes(const pickle::Object& shapes);

struct ZeroWeights {
    /// Unreadable, with the reason, where a rank is missing or the layout is not known.
    std::vector<NamedTensor> masters{};
    /// Only stage 3 splits frozen weights too.
    std::vector<NamedTensor> frozen{};
    std::vector<SourcePtr> files{};
    std::vector<std::string> faults{};
    int64_t ranks = 0;
    int64_t stage = 0;
};

/// Reads the pickles of one model-parallel part's ranks, and never the Adam moments beside them.
ZeroWeights readZero(const Folder& folder, const TagFiles& files, int64_t part, const pickle::Object& modelStates);

/// From `zero/<name>/fp32.pt`, as ds_to_universal writes it.
ZeroWeights readUniversal(const Folder& folder, const TagFiles& files, int64_t part, const pickle::Object& modelStates);

} // namespace ckptscope::deepspeed
