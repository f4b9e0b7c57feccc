#pragma once

#include "core/remap/companions.h"
#include "core/remap/rules/terms.h"

#include <map>

namespace ckptscope::apply {

using terms::Term;

/// What the config and the rule say about how a checkpoint is quantized.
struct QuantizationSettings {
    /// Never null. It has no children if there is no config, or that says nothing.
    const Node* config = nullptr;
    Packing packing = Packing::AsConfigSays;

    /// A setting in lower case, or empty.
    std::string text(std::string_view path) const;
    std::string method() const { return text("quant_method"); }
    /// Throws an Error if any other setting is switched on.
    void requireOnly(std::span<const std::string_view> understood) const;
};

QuantizationSettings quantizationSettings(const WorkingSet& working, Packing packing);

/// Stored codes and their companions, which go by their names within the module.
class QuantizedWeight {
public:
    QuantizedWeight(size_t index, WorkingSet& working, const Companions& companions,
                    const QuantizationSettings& settings);

    const QuantizationSettings& settings() const { return m_settings; }
    WorkingSet& working() const { return m_working; }
    const Item& item() const { return *m_derivation.inputs()[0]; }
    const std::string& key() const { return item().key; }
    std::string name() const { return std::string(lastSegment(key())); }
    const Term& codes() const { return m_codes; }

    bool has(const std::string& name) const { return m_parts.contains(name); }
    /// Throws an Error if there is none.
    Term take(const std::string& name);
    Term takeIfThere(const std::string& name) { return has(name) ? take(name) : Term(); }
    /// For the small tensors that hold settings. Throws an Error if it has no values, as in a spec.
    std::string takeBytes(const std::string& name);

    /// Quantizers make a Linear of transformers' Conv1D, so its matrix is turned back to [in, out].
    Term asItsModuleHasIt(const Term& matrix) const;
    /// The decoded weight, under another name in the same module. Throws an Error if a companion was not taken.
    Item finish(std::string_view name, const Term& weight, std::string scheme) const;
    std::span<const Item* const> taken() const { return std::span(m_derivation.inputs()).subspan(1); }

private:
    WorkingSet& m_working;
    const QuantizationSettings& m_settings;
    terms::Derivation m_derivation;
    Term m_codes;
    std::map<std::string, const Item*> m_parts;
};

/// Each returns nothing for a weight that is not its own, and throws an Error for a variant that it does not know. The
/// result is rounded to the type that the library's own decoder gives.
std::optional<Item> decodeBitsAndBytes(QuantizedWeight& weight);
std::optional<Item> decodeCompressedTensors(QuantizedWeight& weight);
std::optional<Item> decodeGptqOrAwq(QuantizedWeight& weight);
std::optional<Item> decodeMxfp4(QuantizedWeight& weight);
std::optional<Item> decodeTorchAo(QuantizedWeight& weight);

/// All at once, since one weight may show the size of another's blocks. Adds the scales to `used`.
void applyFloat8Scales(const std::vector<size_t>& weights, const Shape& block, const Companions& companions,
                       const QuantizationSettings& settings, WorkingSet& working,
                       std::unordered_set<const Item*>& used);

/// Throws an Error if an earlier rule has rearranged it.
void requireUnmoved(const Item& item);
/// What codes of 4 bits stand for as E2M1 floats.
Term fourBitFloats(const Term& codes);
/// Throws an Error if the config names a format of compressed-tensors that does more than scale.
void requireKnownCompression(const QuantizationSettings& settings);

} // namespace ckptscope::apply
