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
    /// The numpy arrays that count as tensors.
    std::unordered_map<const pickle::Object*, Tensor> arrays{};

    const pickle::Object& root() const { return *graph.root; }
};

bool looksLikeZip(std::string_view head);
/// Whether a zip with a member of this name is one that torch wrote.
bool isTorchPickleMember(std::string_view name);
bool looksLikeLegacyTorch(std::string_view head);

/// Reads either container.
TorchFile readTorchFile(const SourcePtr& source);
Contents readTorch(const SourcePtr& source);
Contents readUnzippedTorch(const FolderPtr& folder);
/// Of a legacy file that holds one storage and nothing else.
std::pair<StorageRef, SourcePtr> readLoneStorage(const SourcePtr& source);

} // namespace ckptscope
