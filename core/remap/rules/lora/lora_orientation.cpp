#include "core/remap/rules/lora/lora_orientation.h"

#include "core/model/architecture.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply::lora {
namespace {

/// The list of layers that a module is in, or else its parent. What lies beyond may be another model's.
std::string_view widestKin(std::string_view module)
{
    std::string_view widest = parentPath(module);
    for (std::string_view scope = module; !scope.empty(); scope = parentPath(scope)) {
        widest = parseNatural(lastSegment(scope)) ? parentPath(scope) : widest;
    }
    return widest;
}

} // namespace

bool isNamedLikeConv1d(std::string_view module)
{
    return lastSegment(module).starts_with("c_") || lastSegment(module) == "q_attn";
}

Orientations::Orientations(const std::map<std::string, bool>& shown, const ItemsByKey& items, bool fanInFanOut,
                           const RuleContext& context)
    : m_fanInFanOut(fanInFanOut), m_context(context)
{
    for (const auto& [key, item] : items) {
        const Shape& shape = item->tensor->shape();
        if (!key.ends_with(".weight") || shape.size() != 2 || shape[0] == shape[1]) {
            continue;
        }
        // A bias is as long as the output.
        if (const auto bias = items.find(joinPath(parentPath(key), "bias"));
            bias != items.end() && std::ranges::count(shape, bias->second->tensor->count()) > 0) {
            m_known[key] = bias->second->tensor->count() == shape[1];
        }
    }
    for (const auto& [key, isTransposed] : shown) {
        m_known[key] = isTransposed;
    }
}

std::set<bool> Orientations::seenWithin(std::string_view scope) const
{
    const std::string start = scope.empty() ? "" : std::string(scope) + ".";
    std::set<bool> seen;
    for (auto each = m_known.lower_bound(start);
         each != m_known.end() && each->first.starts_with(start) && seen.size() < 2; ++each) {
        seen.insert(each->second);
    }
    return seen;
}

bool Orientations::isTransposed(const Item& square) const
{
    const std::string_view module = parentPath(square.key);
    if (const std::string kind = m_context.model ? moduleClassAt(*m_context.model, module) : "";
        lastSegment(kind) == "Conv1D" || lastSegment(kind) == "Linear") {
        return lastSegment(kind) == "Conv1D";
    }
    std::set<bool> seen;
    const std::string_view widest = widestKin(module);
    for (std::string_view scope = module; seen.empty() && scope.size() > widest.size();) {
        scope = parentPath(scope);
        seen = seenWithin(scope);
    }
    const bool hasNeighbours = !seen.empty();
    if (!hasNeighbours) {
        seen = seenWithin("");
        seen.insert(m_fanInFanOut);
    }
    // A plain Linear may lie among Conv1D modules.
    if (seen.size() > 1 || (hasNeighbours && *seen.begin() && !isNamedLikeConv1d(module))) {
        unfit(fmt::format("some weights are stored [in, out] and others [out, in], so nothing tells which the square "
                          "'{}' is; give a model from Python, which records each module's class",
                          square.key));
    }
    return *seen.begin();
}

} // namespace ckptscope::apply::lora
