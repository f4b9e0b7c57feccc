#pragma once

#include "core/remap/rules/lora/adapted_module.h"

namespace ckptscope::apply::lora {

/// From an adapter's names to a checkpoint's. That may have a wrapper more or a scope less, dots where kohya has
/// underscores, or the names under which transformers saves a vision-language model.
class BaseNames {
public:
    /// Unset unless every module is found. Throws an Error if they are found in several places.
    static std::optional<BaseNames> find(const AdaptedModules& modules, const ItemsByKey& base);

    static BaseNames unchanged(const ItemsByKey& base);

    /// Also for a key that the checkpoint lacks.
    std::string operator()(const std::string& key) const;
    /// Whether the checkpoint holds more than the adapted model.
    bool isWithinScope() const { return !m_added.empty(); }

private:
    using Spelling = std::string (*)(std::string key);

    BaseNames(Spelling spelling, const ItemsByKey& base);

    std::string spelt(const std::string& key) const;
    bool hasAll(const AdaptedModules& modules) const;
    std::optional<BaseNames> inSomeScope(const AdaptedModules& modules) const;

    Spelling m_spelling;
    /// The checkpoint's keys, by what they are in that spelling.
    std::shared_ptr<const std::multimap<std::string, std::string>> m_base;
    std::string m_removed;
    std::string m_added;
};

/// LLaVA, Gemma 3, Qwen2-VL, their kin and GPT-NeoX are saved under the names that they had in an older transformers.
std::string asLiveModelHasIt(std::string key);

/// The part of a pipeline that a key is for, such as "unet" or "lora_te1", and the rest of the key. The first may be
/// empty.
std::pair<std::string, std::string> splitComponent(const std::string& key);

} // namespace ckptscope::apply::lora
