#pragma once

#include "core/remap/companions.h"

namespace ckptscope::suggest {

/// Tensors that mean nothing apart: a weight and its scales, a gain and a direction, or the factors of an adapter.
struct Kin {
    CompanionKind kind = CompanionKind::Adapter;
    std::string_view scheme{};
    /// An adapter's base is not among them, as it is a weight by itself.
    std::vector<size_t> members{};
    std::optional<size_t> weight{};
    /// The weight's module, without wrappers.
    std::string module{};
};

/// The module of a weight, of what it is computed from or of its adapter, without wrappers.
std::string bareModuleOf(const std::string& key);

/// The kin among one side's tensors.
class Kinship {
public:
    template <typename Named>
    explicit Kinship(const std::vector<Named>& tensors)
    {
        gather(Companions(tensors), tensors.size(),
               [&tensors](size_t index) -> const std::string& { return tensors[index].key; });
    }

    const std::vector<Kin>& all() const { return m_all; }
    /// Null for a tensor that stands alone.
    const Kin* of(size_t index) const;

private:
    void gather(const Companions& companions, size_t count, const std::function<const std::string&(size_t)>& keyAt);
    void join(size_t index, size_t place);

    std::vector<Kin> m_all;
    std::unordered_map<size_t, size_t> m_places;
};

} // namespace ckptscope::suggest
