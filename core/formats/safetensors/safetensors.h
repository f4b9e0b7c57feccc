#pragma once

#include "core/tensor/checkpoint.h"
#include "core/text/json.h"

namespace ckptscope {

constexpr int64_t maxSafetensorsHeaderBytes = limits::safetensorsHeaderBytes;

struct SafetensorsFile {
    /// In the header's order.
    std::vector<NamedTensor> tensors;
    Json metadata;
};

bool looksLikeSafetensors(std::string_view head);

/// `embedded` allows other bytes to follow the last tensor.
SafetensorsFile readSafetensorsFile(const SourcePtr& source, bool embedded = false);
/// Also restores the tied names that `safetensors.torch.save_model` records in the metadata.
Contents readSafetensors(const SourcePtr& source);

/// The "dtype" and "shape" of an entry, which headers and model specs share.
struct TensorDescription {
    DType dtype = DType::Unknown;
    Shape shape;
};
/// Empty if either is absent or malformed. An unknown dtype is not an error.
std::optional<TensorDescription> parseTensorDescription(const Json& entry);
Json describeTensor(DType dtype, Shape shape);

} // namespace ckptscope
