#pragma once

#include "core/tensor/recipe.h"

#include <span>

/// A companion is a tensor without which a weight is not itself. This is the one place that knows their names.
namespace ckptscope {

enum class CompanionKind : uint8_t { Adapter, Quantization, Reparametrization };

enum class CompanionRole : uint8_t {
    /// One of the two matrices of a LoRA pair, in a spelling that merge-lora reads.
    Factor,
    /// What the stored codes are multiplied by.
    Scale,
    /// It serves activations or training, or only marks the scheme, so it goes once the weight is whole.
    Helper,
    /// It changes the weight in a way that no rule applies.
    Other,
    /// A scale beside a weight of ordinary floats, which may or may not have been applied.
    Doubtful,
};

struct Companion {
    CompanionKind kind = CompanionKind::Adapter;
    CompanionRole role = CompanionRole::Other;
    /// "LoRA", "IA3", "float8", "weight norm".
    std::string_view scheme{};
    /// The tensor that it belongs to, such as `weight`, `weight_v` or `weight_orig`. An adapter may lack its base.
    std::optional<size_t> weight{};

    bool isNeeded() const { return role != CompanionRole::Helper && role != CompanionRole::Doubtful; }
};

/// The companions among some tensors, which are known by their positions.
class Companions {
public:
    struct Entry {
        std::string_view key;
        const Recipe* tensor = nullptr;
    };

    /// Of anything with a `key` and a `tensor`, which may be null.
    template <typename Named>
    explicit Companions(const std::vector<Named>& tensors)
    {
        std::vector<Entry> entries;
        entries.reserve(tensors.size());
        for (const Named& each : tensors) {
            entries.push_back({each.key, each.tensor.get()});
        }
        find(entries);
    }

    /// Null unless that tensor is a companion.
    const Companion* at(size_t index) const;
    /// The companions of that tensor. If any is needed, it is not the weight by itself.
    std::span<const size_t> of(size_t weight) const;
    /// The first of them that is of this kind and needed.
    std::optional<size_t> neededBy(size_t weight, CompanionKind kind) const;
    /// In the order of their positions.
    const std::vector<std::pair<size_t, Companion>>& all() const { return m_companions; }
    /// Whether any tensor is a needed companion of this kind.
    bool has(CompanionKind kind) const;

private:
    void find(const std::vector<Entry>& entries);

    std::vector<std::pair<size_t, Companion>> m_companions;
    /// The positions of those that have a weight, in the order of their weights; and beside each, that weight.
    std::vector<size_t> m_byWeight;
    std::vector<size_t> m_weights;
};

/// What a key's name alone says about an adapter. Companions also finds those of unknown names, by their neighbours.
struct AdapterMark {
    /// The path of the module that it adapts.
    std::string_view module;
    std::string_view scheme;
    CompanionRole role = CompanionRole::Other;
};
std::optional<AdapterMark> adapterMarkOf(std::string_view key);

/// Whether its elements may stand for other numbers. It may be null.
bool mayHoldCodes(const Recipe* tensor);

/// Whether it is what a parametrization computes a weight from, and so not that weight, with or without companions.
bool isParametrized(std::string_view key);

} // namespace ckptscope
