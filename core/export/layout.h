#pragma once

#include "core/export/selection.h"
#include "core/io/zip_layout.h"
#include "core/text/json.h"

#include <functional>

namespace ckptscope {

struct Placement {
    OutputTensor output;
    int64_t offset = 0;
};

/// Where every byte of a file goes. It is fixed before any is written, so slabs can be written in any order.
struct FileLayout {
    /// Inside the output folder; empty if the output is this one file.
    std::string name{};
    int64_t size = 0;
    std::vector<Placement> placements{};
    bool needsCrcs = false;
    /// All that is not tensor data, given each placement's CRC-32.
    std::function<std::vector<Blob>(std::span<const uint32_t>)> framing{};
    /// Set where some of that lies before each placement, and needs only its CRC. An upload cannot wait for the rest.
    std::function<Blob(size_t placement, uint32_t crc)> headerOf{};
    /// The same where some also lies after it.
    std::function<std::vector<Blob>(size_t placement, uint32_t crc)> framingAround{};
};

FileLayout layoutPlainFile(std::string name, std::string bytes);
FileLayout layoutSafetensors(std::string name, std::span<const OutputTensor> tensors);
/// `metadata` is an object of texts, for the header beside its "format".
FileLayout layoutSafetensors(std::string name, std::span<const OutputTensor> tensors, const Json& metadata);
/// For `torch.load(weights_only=True, mmap=True)`. Tied tensors share one storage.
/// `beside` is plain data to put next to a wrapped state dict.
FileLayout layoutTorch(std::span<const OutputTensor> tensors, Wrap wrap, const std::vector<Node>& beside = {});

} // namespace ckptscope
