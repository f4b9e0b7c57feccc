#include "core/export/float8_scales.h"

#include "core/io/text.h"

namespace ckptscope {
namespace {

bool isScaleName(std::string_view key)
{
    return contains(lastSegment(key), "scale");
}

} // namespace

Float8Scales::Float8Scales(const std::vector<NamedTensor>& weights)
{
    std::unordered_set<std::string_view> float8Scopes;
    for (const auto& [key, tensor] : weights) {
        if (isFloat8(tensor->dtype()) && !isScaleName(key)) {
            float8Scopes.insert(scopeWithDot(key));
            float8Scopes.insert(key);
        }
    }
    for (const auto& [key, tensor] : weights) {
        const std::string_view scope = scopeWithDot(key);
        for (const std::string_view owner : {scope, scope.substr(0, scope.size() - 1)}) {
            if (isScaleName(key) && float8Scopes.contains(owner)) {
                m_scales.insert(key);
                m_owners.insert(owner);
            }
        }
    }
}

bool Float8Scales::isScaled(const NamedTensor& weight) const
{
    return isFloat8(weight.tensor->dtype()) && !isScale(weight.key) &&
           (m_owners.contains(scopeWithDot(weight.key)) || m_owners.contains(weight.key));
}

} // namespace ckptscope
