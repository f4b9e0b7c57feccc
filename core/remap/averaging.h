#pragma once

#include "core/remap/sources.h"

namespace ckptscope {

/// Makes each key the weighted sum of itself and its namesakes in the sources that no rule has placed.
struct AverageRule {
    /// The checkpoint's, and then each source's. If empty, it takes their mean.
    std::vector<double> weights{};
};

struct AveragedMember {
    std::filesystem::path path{};
    OpenOptions options{};
};

/// The rules, with those in front that average the checkpoint with these others. If the rules start by dequantizing,
/// the others are dequantized too.
Rules withAveraging(Rules rules, const std::vector<AveragedMember>& others, const std::vector<double>& weights);

/// The names of a run's steps that a trainer has numbered, oldest first. Lightning's last.ckpt repeats one of them.
std::vector<std::string> numberedSteps(const StepSelection& steps);
/// A run's last steps, oldest first and up to the chosen one. In a folder that is no run, they are the files that
/// differ in a number, as 10epoch.pth does. Throws an Error if there are fewer, or if two have one number.
std::vector<AveragedMember> lastSteps(const std::filesystem::path& run, const OpenOptions& options, size_t count);

} // namespace ckptscope
