#pragma once

#include "core/formats/torch/torch_tensors.h"
#include "core/formats/torch/torchscript.h"
#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// A torch.save or TorchScript file with its pickle decoded.
struct TorchFile {
    std::string format;
    SourcePtr source;
    pickle::Graph graph;
    TorchTensors tensors;
    /// Only for TorchScript.
    std::unique_ptr<ScriptClasses> scriptClasses{};
    /// What treeOf has made of it so far.
    int64_t unfoldedBytes = 0;

    const pickle::Object& root() const { return *graph.root; }
};

bool looksLikeZip(std::string_view head);
bool looksLikeLegacyTorch(std::string_view head);

/// Reads either container.
TorchFile readTorchFile(const SourcePtr& source);
Contents readTorch(const SourcePtr& source);

} // namespace ckptscope
