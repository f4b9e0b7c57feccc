#include "core/remap/lora_keys.h"

#include "core/remap/companions.h"
#include "core/tensor/node.h"
#include "core/text/strings.h"

#include <re2/re2.h>

namespace ckptscope {

std::optional<LoraFactor> loraFactorOf(const std::string& key)
{
    static const RE2 pattern(R"((?s)(.+)\.lora_(embedding_)?([ABab])(?:\.([^.]+?))??(?:\.weight)?)");
    LoraFactor factor;
    std::string embedding;
    std::string letter;
    if (!contains(key, "lora_") || key.ends_with(".bias") ||
        !RE2::FullMatch(key, pattern, &factor.module, &embedding, &letter, &factor.adapter)) {
        return std::nullopt;
    }
    factor.isA = letter == "A" || letter == "a";
    factor.isEmbedding = !embedding.empty();
    return factor;
}

std::string_view otherAdapterKindOf(const std::string& key)
{
    const auto mark = adapterMarkOf(key);
    return mark && mark->role == CompanionRole::Other && mark->scheme != "LoRA" ? mark->scheme : "";
}

UnwrappedKey unwrapPeftKey(std::string_view key)
{
    UnwrappedKey result;
    result.key.reserve(key.size());
    const std::vector<std::string_view> parts = split(key, '.');
    for (size_t i = 0; i < parts.size(); ++i) {
        if (parts[i] == "base_model" && i + 2 < parts.size() && parts[i + 1] == "model") {
            ++i;
        } else if (parts[i] == "modules_to_save" && i + 2 < parts.size()) {
            result.savedBy = parts[++i];
        } else if (parts[i] == "original_module") {
            result.isOriginal = true;
        } else if (parts[i] != "base_layer" && parts[i] != "token_adapter") {
            result.key.append(result.key.empty() ? "" : ".").append(parts[i]);
        }
    }
    return result;
}

} // namespace ckptscope
