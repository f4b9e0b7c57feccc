#include "core/export/float8_scales.h"

#include "core/remap/companions.h"

namespace ckptscope {

Float8Scales::Float8Scales(const std::vector<NamedTensor>& weights)
{
    const Companions companions(weights);
    for (const auto& [index, companion] : companions.all()) {
        if (companion.kind == CompanionKind::Quantization && companion.weight &&
            isFloat8(weights[*companion.weight].tensor->dtype())) {
            m_scales.insert(weights[index].key);
            m_owners.insert(weights[*companion.weight].key);
        }
    }
}

bool Float8Scales::isScaled(const NamedTensor& weight) const
{
    return m_owners.contains(weight.key);
}

} // namespace ckptscope
