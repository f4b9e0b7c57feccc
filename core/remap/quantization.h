#pragma once

#include "core/remap/rule.h"

namespace ckptscope {

/// What a quantized checkpoint stands for.
struct Quantization {
    /// "bitsandbytes nested nf4".
    std::vector<std::string> schemes{};
    /// How many weights are quantized, and how many of those cannot be decoded.
    int64_t weights = 0;
    int64_t undecoded = 0;
    /// Of the dequantized model. Where some cannot be decoded, their codes are counted instead.
    int64_t parameters = 0;
    /// Why the first cannot be decoded.
    std::string obstacle{};

    /// "GPTQ 4-bit", or several with commas.
    std::string schemesText() const;
};

/// Unset if no weight is quantized. It reads the few bytes in which some schemes keep a weight's shape.
std::optional<Quantization> quantizationOf(const Checkpoint& checkpoint);

/// Whether the weights are bitsandbytes', as those under a QLoRA adapter are, and no rule dequantizes them.
bool needsDequantizingToMerge(const Checkpoint& checkpoint, const Rules& rules);

} // namespace ckptscope
