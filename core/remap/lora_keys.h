#pragma once

#include <optional>
#include <string>

/// How PEFT, and the libraries that spell LoRA like it, name tensors.
namespace ckptscope {

/// One of the two matrices of a LoRA pair.
struct LoraFactor {
    /// The path of the module that it adapts.
    std::string module;
    /// Empty in a saved adapter, "default" in a live model.
    std::string adapter;
    bool isA = false;
    bool isEmbedding = false;
};
std::optional<LoraFactor> loraFactorOf(const std::string& key);

/// The name of the adapter kind, other than LoRA, that this key belongs to; or empty.
std::string_view otherAdapterKindOf(const std::string& key);

/// A key as the bare model has it.
struct UnwrappedKey {
    std::string key;
    /// For a copy under `modules_to_save`, the adapter that trained it.
    std::optional<std::string> savedBy{};
    /// The untrained module that such a copy stands in for.
    bool isOriginal = false;
};
UnwrappedKey unwrapPeftKey(std::string_view key);

} // namespace ckptscope
