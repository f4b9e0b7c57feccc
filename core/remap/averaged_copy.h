#pragma once

#include "core/tensor/checkpoint.h"

#include <functional>

/// Averaged weights that were saved without their names.
namespace ckptscope {

/// torch-ema and diffusers keep a list in the order of parameters(). Latent diffusion keeps the names without dots.
enum class CopyLayout : uint8_t { List, Dotless };

struct AveragedCopy {
    CopyLayout layout = CopyLayout::List;
    std::string scope{};
    /// Places among the tensors, in the list's order.
    std::vector<size_t> weights{};
    /// Its decay and its count of updates.
    std::vector<size_t> counters{};
};

constexpr std::string_view shadowListName = "shadow_params";

std::string undotted(std::string_view key);

/// The tensors directly in that scope. Throws an Error if it has none, or any deeper.
AveragedCopy averagedCopyAt(const std::vector<NamedTensor>& tensors, const std::string& scope);

/// How far apart an averaged and a live tensor are, by their places.
using Distance = std::function<double(size_t averaged, size_t live)>;

/// For each of the copy's weights, the place of the live tensor that it stands for, among `candidates`. A list that is
/// shorter than the parameters needs `distance`, which may be empty. Throws an Error that says why they cannot be
/// paired.
std::vector<size_t> pairAveragedCopy(const AveragedCopy& copy, const std::vector<NamedTensor>& tensors,
                                     const std::vector<NamedTensor>& live, std::vector<size_t> candidates,
                                     const Distance& distance = {});

} // namespace ckptscope
