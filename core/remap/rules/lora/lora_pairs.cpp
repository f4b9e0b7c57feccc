#include "core/remap/rules/lora/lora_pairs.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ckptscope::apply::lora {

std::optional<bool> transposedByShape(const Pair& pair)
{
    const Shape& weight = pair.weight->tensor->shape();
    const Shape& b = pair.b->tensor->shape();
    if (pair.isEmbedding || weight.size() != 2 || b.empty()) {
        return pair.isEmbedding;
    }
    return weight[0] == weight[1] ? std::nullopt : std::optional(weight[0] != b[0]);
}

std::string modulePattern(const std::string& pattern)
{
    return R"((.*\.)?()" + pattern + ")";
}

double alphaFor(const std::string& module, const LoraSettings& settings)
{
    for (const auto& [pattern, own] : settings.alphaPattern) {
        const RE2 regex(modulePattern(pattern), RE2::Quiet);
        if (!regex.ok()) {
            unfit(fmt::format("the alpha pattern '{}' is not one that RE2 reads", pattern));
        }
        if (RE2::FullMatch(module, regex)) {
            return own;
        }
    }
    return settings.alpha;
}

} // namespace ckptscope::apply::lora
