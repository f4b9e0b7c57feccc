#include "core/suggest/outline/outline.h"

#include "core/io/arena_map.h"
#include "core/remap/companions.h"
#include "core/suggest/outline/key_order.h"
#include "core/suggest/pairing/pairing.h"
#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::suggest {

Outline::Outline(std::vector<NamedTensor> entries) : m_entries(std::move(entries)), m_moduleOf(m_entries.size())
{
    m_hasDeclaredOrder = isDeclaredOrder(m_entries, &NamedTensor::key);
    gatherModules();
    buildScopes();
}

void Outline::gatherModules()
{
    const Lexicon& lexicon = Lexicon::get();
    // gamma is a norm's weight, but a layer's own parameter where the layer has modules too.
    ArenaSet<std::string_view> branching(m_entries.size());
    for (const auto& [key, tensor] : m_entries) {
        std::string_view scope = parentPath(lexicon.moduleOf(key));
        while (branching.insert(scope).second) {
            scope = parentPath(scope);
        }
    }
    ArenaMap<std::string_view, size_t> byPath(m_entries.size());
    m_modules.reserve(m_entries.size());
    for (size_t index = 0; index < m_entries.size(); ++index) {
        const auto& [key, tensor] = m_entries[index];
        if (!tensor) {
            continue;
        }
        const std::string_view leaf = lastSegment(key);
        std::string_view path = parentPath(key);
        std::string_view role = lexicon.roleOf(leaf);
        const bool isMask = role == "bias" && isStale(key, *tensor);
        if (role.empty() || isMask || (role != leaf && branching.contains(path))) {
            role = leaf.ends_with("_bias") ? "bias" : "weight";
            path = std::string_view(key).substr(0, key.size() -
                                                       (leaf.ends_with("_" + std::string(role)) ? role.size() + 1 : 0));
        }
        for (const auto& [spelling, usual] : lexicon.respellings) {
            if (isParametrized(key) && key.size() > spelling.size() && key.ends_with(spelling)) {
                role = lexicon.roleOf(usual);
                path = std::string_view(key).substr(0, key.size() - spelling.size() - 1);
            }
        }
        auto known = byPath.try_emplace(path, m_modules.size()).first;
        if (known->second < m_modules.size() && m_modules[known->second].keys.contains(role)) {
            path = key;
            known = byPath.insert_or_assign(path, m_modules.size()).first;
        }
        if (known->second == m_modules.size()) {
            m_modules.push_back({std::string(path)});
        }
        Module& module = m_modules[m_moduleOf[index] = known->second];
        module.keys[role] = index;
        if (module.mainRole.empty() || role == "weight" || role == "weight_v") {
            module.mainRole = role;
            module.isIncidental = isStale(key, *tensor) || isAdapterTensor(key);
            const auto longDims = std::ranges::count_if(tensor->shape(), [](int64_t size) { return size > 1; });
            module.isMatrix =
                !module.isIncidental && (!tensor->hasShape() || (longDims > 1 && isFloat(tensor->dtype())));
        }
    }
    for (Module& module : m_modules) {
        const auto number = parseNatural(lastSegment(module.path));
        if (const auto before =
                number ? byPath.find(joinPath(parentPath(module.path), std::to_string(*number - 1))) : byPath.end();
            before != byPath.end()) {
            module.previous = before->second;
        }
    }
}

void Outline::buildScopes()
{
    m_scopes.emplace_back();
    ArenaMap<std::string_view, size_t> byPath(m_entries.size());
    for (size_t index = 0; index < m_modules.size(); ++index) {
        const Module& module = m_modules[index];
        const std::string_view path = module.path;
        for (size_t scope = 0, dot = 0;;) {
            m_scopes[scope].modules.push_back(index);
            m_scopes[scope].matrices += module.isMatrix ? 1 : 0;
            m_scopes[scope].mass +=
                module.isMatrix && mainTensorOf(module).hasShape() ? mainTensorOf(module).count() : 0;
            m_modules[index].scope = scope;
            if (dot = path.find('.', dot + 1); dot == std::string_view::npos) {
                break;
            }
            const auto [child, isNew] = byPath.try_emplace(path.substr(0, dot), m_scopes.size());
            if (isNew) {
                m_scopes[scope].children.push_back(child->second);
                m_scopes.push_back({std::string(child->first), scope});
            }
            scope = child->second;
        }
    }
    for (Module& module : m_modules) {
        while (module.scope != 0 && m_scopes[module.scope].modules.size() < 2) {
            module.scope = m_scopes[module.scope].parent;
        }
    }
    // layer2 has its like beside it, and wav2vec2 has not.
    const auto isNumbered = [&byPath](const Scope& scope) {
        const size_t digits = scope.path.find_last_not_of("0123456789") + 1;
        const auto number = parseNatural(scope.path.substr(digits));
        return number && (number <= 1 || parseNatural(lastSegment(scope.path)) ||
                          byPath.contains(scope.path.substr(0, digits) + std::to_string(*number - 1)));
    };
    for (size_t index = m_scopes.size(); index-- > 1;) {
        Scope& scope = m_scopes[index];
        scope.isLayer = scope.matrices > 1 && isNumbered(scope);
        m_scopes[scope.parent].holdsLayers = m_scopes[scope.parent].holdsLayers || scope.isLayer || scope.holdsLayers;
    }
}

bool Outline::isInLayer(size_t module) const
{
    size_t scope = m_modules[module].scope;
    while (scope != 0 && !m_scopes[scope].isLayer) {
        scope = m_scopes[scope].parent;
    }
    return scope != 0;
}

std::string templateOf(std::string_view path)
{
    std::string result;
    for (const std::string_view segment : split(path, '.')) {
        const std::string_view word = segment.substr(0, segment.find_last_not_of("0123456789") + 1);
        result.append(word).append(word.size() < segment.size() ? "#." : ".");
    }
    result.pop_back();
    return result;
}

std::string_view relativePath(std::string_view path, std::string_view scope)
{
    return path.substr(scope.empty() ? 0 : std::min(scope.size() + 1, path.size()));
}

} // namespace ckptscope::suggest
