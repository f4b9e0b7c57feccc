#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope {

/// Values that are all there, in a layout that the files do not record. It is unreadable until a rule has taken that
/// layout from a model.
class UnjoinedTensor : public Recipe {
public:
    enum class Kind : uint8_t {
        Flattened, ///< one part, which holds many parameters end to end
        Slices,    ///< one part from each rank, in their order
    };

    UnjoinedTensor(Kind kind, std::vector<Tensor> parts, std::string reason);

    /// Empty unless the tensor is one of this kind.
    static std::span<const Tensor> partsOf(const Recipe& tensor, Kind kind);
    void readBox(const Box& box, std::byte* out) const override;

private:
    Kind m_kind;
    std::vector<Tensor> m_parts;
};

bool namesFlatParameter(std::string_view key);
/// What FSDP1's local state dict has under such a name, once the ranks' shares are merged.
Tensor flatParameter(const Tensor& merged);

/// A plain unreadable tensor unless all the slices have values, and agree in their type and number of dimensions.
Tensor unjoinedSlices(std::vector<Tensor> slices, const std::string& reason);

} // namespace ckptscope
