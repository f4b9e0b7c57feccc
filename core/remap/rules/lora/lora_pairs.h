#pragma once

#include "core/remap/rule_runner.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <map>

/// Finding LoRA pairs, and how each adds to its weight.
namespace ckptscope::apply::lora {

struct Pair {
    const Item* a = nullptr;
    const Item* b = nullptr;
    bool isEmbedding = false;
    Item* weight = nullptr;
    /// Where it is stored beside the pair, as some trainers do.
    std::optional<double> alpha{};
};

using ItemsByKey = std::multimap<std::string, Item*>;

/// By the key of the weight in the bare model.
using Pairs = std::map<std::string, Pair, decltype(&naturalLess)>;

/// Throws on a tensor of another kind of adapter.
Pairs pairsIn(const std::vector<Item>& items, const std::string& adapter);
/// Whether the weight is stored as [in, out], where its shape can tell.
std::optional<bool> transposedByShape(const Pair& pair);
/// Whether any square weight is. Each is judged by itself: see Orientations.
bool squaresAreTransposed(const Pairs& pairs, const LoraSettings& settings, const ItemsByKey& items);
/// An entry of `alpha_pattern` as the expression that PEFT matches modules by.
std::string modulePattern(const std::string& pattern);
double alphaFor(const std::string& module, const LoraSettings& settings);
double scaleOf(const std::string& module, const Pair& pair, const LoraSettings& settings);

} // namespace ckptscope::apply::lora
