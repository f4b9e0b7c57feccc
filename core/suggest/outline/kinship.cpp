#include "core/suggest/outline/kinship.h"

#include "core/suggest/outline/bare_key.h"

namespace ckptscope::suggest {

std::string bareModuleOf(const std::string& key)
{
    const auto mark = adapterMarkOf(key);
    const std::string bare = bareKeyOf(mark ? joinPath(mark->module, "weight") : key).key;
    return std::string(isParametrized(bare) ? parentPath(parentPath(parentPath(bare))) : parentPath(bare));
}

void Kinship::gather(const Companions& companions, size_t count, const std::function<const std::string&(size_t)>& keyAt)
{
    std::map<std::tuple<CompanionKind, std::optional<size_t>, std::string>, size_t> places;
    for (const auto& [index, companion] : companions.all()) {
        if (!companion.isNeeded()) {
            continue;
        }
        const std::string module = bareModuleOf(keyAt(companion.weight.value_or(index)));
        const auto [place, isNew] = places.try_emplace({companion.kind, companion.weight, module}, m_all.size());
        if (isNew) {
            m_all.push_back({companion.kind, companion.scheme, {}, companion.weight, module});
        }
        if (isNew && companion.weight && companion.kind != CompanionKind::Adapter) {
            join(*companion.weight, place->second);
        }
        join(index, place->second);
    }
    for (size_t index = 0; index < count; ++index) {
        if (isParametrized(keyAt(index)) && !m_places.contains(index)) {
            m_all.push_back(
                {CompanionKind::Reparametrization, "a parametrization", {}, index, bareModuleOf(keyAt(index))});
            join(index, m_all.size() - 1);
        }
    }
}

void Kinship::join(size_t index, size_t place)
{
    m_all[place].members.push_back(index);
    m_places.emplace(index, place);
}

const Kin* Kinship::of(size_t index) const
{
    const auto found = m_places.find(index);
    return found == m_places.end() ? nullptr : &m_all[found->second];
}

} // namespace ckptscope::suggest
