#pragma once

#include "core/remap/rules/lora/lora_pairs.h"

#include <map>

namespace ckptscope::apply::lora {

/// What a key says about one tensor of an adapter.
struct AdapterPart {
    std::string module;
    /// Empty in a saved adapter, "default" in a live model.
    std::string adapter;
    /// "A", "B", "B.bias", "magnitude", "ia3_l", "hada_w1_a".
    std::string name;
    /// As kohya and diffusers spell a pair. There an alpha that is left out equals the rank.
    bool isDownOrUp = false;
};

/// In the spelling of PEFT, torchtune, diffusers, kohya or LyCORIS. Not for `alpha` and torchtune's `magnitude`, which
/// only their neighbours show to be an adapter's.
std::optional<AdapterPart> adapterPartOf(const std::string& key);

/// All that one adapter has for one module.
struct AdaptedModule {
    std::map<std::string, const Item*, std::less<>> parts{};
    bool isDownOrUp = false;
    /// The checkpoint's, once they are found. The bias may be null.
    Item* weight = nullptr;
    Item* bias = nullptr;

    /// Null if there is none.
    const Item* part(std::string_view name) const;
    /// Its `a` is null unless it is a LoRA.
    Pair pair() const;
    std::optional<double> storedAlpha() const;
    /// Whether its weight is stored as [in, out], where the shapes can tell.
    std::optional<bool> isTransposed() const;
    /// False if its shapes rule that weight out.
    bool mayFit(const Recipe& tensor) const;
};

/// By the key of the weight in the bare model.
using AdaptedModules = std::map<std::string, AdaptedModule, decltype(&naturalLess)>;

[[noreturn]] void refuseUnknownPart(const std::string& tensor);

/// The one adapter among these tensors, or the one that is `wanted`. Throws an Error if that is not clear.
std::string chosenAdapter(const std::vector<Item>& items, const std::string& wanted, std::string_view holder);
/// Throws an Error for a tensor of an adapter that is not understood.
AdaptedModules modulesIn(const std::vector<Item>& items, const std::string& adapter);

} // namespace ckptscope::apply::lora
