#include "core/verify/trace.h"

#include <algorithm>
#include <span>

namespace ckptscope::verify {
namespace {

/// By each scope of one side, the narrowest scope of the other that holds the partners of all its keys.
class Coverings {
public:
    void add(std::string_view key, std::string_view partner)
    {
        for (std::string_view scope = parentPath(key); !scope.empty(); scope = parentPath(scope)) {
            std::string_view& known = m_scopes.emplace(scope, parentPath(partner)).first->second;
            known = widenedToHold(known, partner);
        }
    }

    const std::map<std::string_view, std::string_view>& all() const { return m_scopes; }

private:
    std::map<std::string_view, std::string_view> m_scopes;
};

} // namespace

ModulePairs pairModules(const Plan& source, const Plan& target)
{
    ModulePairs pairs;
    Coverings forth;
    Coverings back;
    for (const Target& each : target.targets) {
        for (const size_t index : each.status == Status::Matched ? each.sources : std::vector<size_t>()) {
            const std::vector<size_t>& partners = source.sources[index].targets;
            for (const size_t partner : partners) {
                const std::string& key = source.targets[partner].key;
                if (!parentPath(each.key).empty() && !parentPath(key).empty()) {
                    pairs[std::string(parentPath(each.key))].emplace(parentPath(key));
                }
                if (partners.size() == 1) { // a tied tensor belongs to no one scope
                    forth.add(each.key, key);
                    back.add(key, each.key);
                }
            }
        }
    }
    for (const auto& [scope, partner] : forth.all()) {
        const auto reverse = back.all().find(partner);
        const auto inner = forth.all().upper_bound(scope);
        const bool holdsModules = std::ranges::any_of(
            inner, forth.all().end(), [scope = scope](const auto& each) { return isWithin(each.first, scope); });
        if (holdsModules) {
            pairs.erase(std::string(scope));
        }
        if (holdsModules && reverse != back.all().end() && isWithin(reverse->second, scope)) {
            pairs[std::string(scope)] = {std::string(partner)};
        }
    }
    return pairs;
}

Trace::Trace(const Json& answer, double allowed) : tolerance(allowed)
{
    for (const Json& each : answer["seen"]) {
        sightings.push_back({each["module"], each["end"] == "in", each["difference"], each["rearranged"]});
    }
    if (answer["difference"].is_number()) {
        difference = answer["difference"];
    }
}

const Sighting* Trace::find(std::string_view module, bool isInput) const
{
    const auto found = std::ranges::find_if(
        sightings, [&](const Sighting& each) { return each.module == module && each.isInput == isInput; });
    return found == sightings.end() ? nullptr : &*found;
}

bool Trace::hasParts(const std::string& module) const
{
    return std::ranges::any_of(
        sightings, [&](const Sighting& each) { return each.module != module && isWithin(each.module, module); });
}

double Trace::roundingBefore(size_t place) const
{
    double rounding = tolerance / 16;
    for (const Sighting& earlier : std::span(sightings).first(place)) {
        rounding = earlier.difference <= tolerance ? std::max(rounding, earlier.difference) : rounding;
    }
    return rounding;
}

bool Trace::isExcused(size_t place) const
{
    const Sighting& sighting = sightings[place];
    if (faintModules.contains(sighting.module)) {
        return false;
    }
    // Another layout differs wholly and leaves no trace. A slight fault that fades must not pass for one.
    double bound = sighting.difference > 0.3 ? tolerance : tolerance / 20;
    if (isCoarse()) { // any fault may fade to below so wide a tolerance, but not to the rounding seen so far
        bound = std::min(tolerance, 3 * roundingBefore(place));
    }
    for (std::string_view scope = sighting.isInput ? std::string_view(sighting.module) : parentPath(sighting.module);
         !scope.empty(); scope = parentPath(scope)) {
        if (const Sighting* end = find(scope, false); end && end->difference <= bound) {
            return true;
        }
    }
    // Two codebases draw the borders of a block in different places, such as before or after a residual.
    const auto next =
        std::ranges::find_if(sightings.begin() + static_cast<ptrdiff_t>(place) + 1, sightings.end(),
                             [this](const Sighting& each) { return each.isInput && !hasParts(each.module); });
    return (difference && *difference <= bound) ||
           (hasParts(sighting.module) && next != sightings.end() && next->difference <= bound);
}

Fault Trace::faultAt(size_t place) const
{
    const Sighting& sighting = sightings[place];
    std::string_view module = sighting.isInput ? parentPath(sighting.module) : sighting.module;
    for (; !module.empty(); module = parentPath(module)) {
        // A module that takes tokens has no inputs on record.
        if (const Sighting* start = find(module, true);
            start ? start->difference <= tolerance : module == sighting.module) {
            break;
        }
    }
    return {sighting, place, std::string(module)};
}

std::optional<Fault> Trace::firstFault() const
{
    for (size_t place = 0; place < sightings.size(); ++place) {
        if (sightings[place].difference > tolerance && !sightings[place].isRearranged && !isExcused(place)) {
            return faultAt(place);
        }
    }
    return difference > tolerance ? std::optional(Fault{{.difference = *difference}, sightings.size()}) : std::nullopt;
}

std::vector<Fault> Trace::leaps() const
{
    std::vector<Fault> found;
    for (size_t place = 0; isCoarse() && place < sightings.size(); ++place) {
        const double gap = sightings[place].difference;
        if (gap <= tolerance && gap > 4 * roundingBefore(place)) {
            found.push_back(faultAt(place));
        }
    }
    return found;
}

} // namespace ckptscope::verify
