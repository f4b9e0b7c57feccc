#include "core/remap/averaged_copy.h"

#include "core/tensor/operation.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

using Places = std::vector<size_t>;

Places pairDotless(const AveragedCopy& copy, const std::vector<NamedTensor>& tensors,
                   const std::vector<NamedTensor>& live, const Places& candidates)
{
    // Either side may have a scope more. For each such scope: by averaged weight, the live ones that then fit.
    std::map<std::string, std::multimap<size_t, size_t>> byScope;
    std::unordered_multimap<std::string_view, std::pair<size_t, std::string_view>> byEnd;
    for (size_t index = 0; index < copy.weights.size(); ++index) {
        const std::string_view name = lastSegment(tensors[copy.weights[index]].key);
        constexpr size_t longestScope = 64;
        for (size_t cut = 0; cut < std::min(name.size(), longestScope); ++cut) {
            byEnd.emplace(name.substr(cut), std::pair(index, name.substr(0, cut)));
        }
    }
    for (const size_t place : candidates) {
        const std::string_view key = live[place].key;
        for (size_t start = 0, dot = 0; dot != std::string_view::npos; dot = key.find('.', start), start = dot + 1) {
            for (auto [each, end] = byEnd.equal_range(undotted(key.substr(start))); each != end; ++each) {
                const auto& [index, scope] = each->second;
                if ((start == 0 || scope.empty()) &&
                    live[place].tensor->admits(tensors[copy.weights[index]].tensor->shape())) {
                    byScope[std::string(key.substr(0, start)).append(scope)].emplace(index, place);
                }
            }
        }
    }
    const auto size = [](const auto& each) { return each.second.size(); };
    const auto best = std::ranges::max_element(byScope, {}, size);
    if (best != byScope.end() && std::ranges::count(byScope, size(*best), size) > 1) {
        unfit("its names fit several scopes");
    }
    Places pairs;
    for (size_t index = 0; index < copy.weights.size(); ++index) {
        if (const size_t count = best == byScope.end() ? 0 : best->second.count(index); count != 1) {
            unfit(fmt::format("{} weight has the name of '{}'", count == 0 ? "no" : "more than one",
                              tensors[copy.weights[index]].key));
        }
        pairs.push_back(best->second.find(index)->second);
    }
    return pairs;
}

Places pairInOrder(const AveragedCopy& copy, const std::vector<NamedTensor>& tensors,
                   const std::vector<NamedTensor>& live, const Places& candidates, const Distance& distance)
{
    const auto fits = [&](size_t index, size_t candidate) {
        return live[candidates[candidate]].tensor->admits(tensors[copy.weights[index]].tensor->shape());
    };
    // The last candidate that each can have, and leave enough for those after it.
    Places latest(copy.weights.size());
    size_t end = candidates.size();
    for (size_t index = latest.size(); index-- > 0;) {
        for (; end > 0 && !fits(index, end - 1); --end) {
        }
        if (end == 0) {
            unfit(fmt::format("the shapes of the list are not those of the weights in their order, which a safetensors "
                              "file does not keep; the first to differ is '{}'",
                              tensors[copy.weights[index]].key));
        }
        latest[index] = --end;
    }
    Places pairs;
    for (size_t index = 0, next = 0; index < latest.size(); ++index) {
        Places possible;
        for (; next <= latest[index]; ++next) {
            if (fits(index, next)) {
                possible.push_back(next);
            }
        }
        if (possible.size() > 1 && !distance) {
            unfit("the list has fewer tensors than there are weights, and only their values can tell which it leaves "
                  "out");
        }
        next = 1 + (possible.size() == 1 ? possible[0] : std::ranges::min(possible, {}, [&](size_t each) {
                   return distance(copy.weights[index], candidates[each]);
               }));
        pairs.push_back(candidates[next - 1]);
    }
    return pairs;
}

} // namespace

std::string undotted(std::string_view key)
{
    std::string name(key);
    std::erase(name, '.');
    return name;
}

AveragedCopy averagedCopyAt(const std::vector<NamedTensor>& tensors, const std::string& scope)
{
    AveragedCopy copy{.scope = scope};
    for (size_t place = 0; place < tensors.size(); ++place) {
        const auto& [key, tensor] = tensors[place];
        if (isWithin(key, scope) && parentPath(key) != scope) {
            unfit(fmt::format("'{}' has a name with dots, so a map rule can place it", key));
        }
        if (isWithin(key, scope)) {
            (lastSegment(key) == "decay" || lastSegment(key) == "num_updates" ? copy.counters : copy.weights)
                .push_back(place);
        }
    }
    if (copy.weights.empty()) {
        unfit(fmt::format("there are no tensors in '{}'", scope));
    }
    const auto numberOf = [&tensors](size_t place) { return parseNatural(lastSegment(tensors[place].key)); };
    copy.layout = std::ranges::all_of(copy.weights, [&](size_t place) { return numberOf(place).has_value(); })
                      ? CopyLayout::List
                      : CopyLayout::Dotless;
    std::ranges::stable_sort(copy.weights, {}, numberOf);
    return copy;
}

std::vector<size_t> pairAveragedCopy(const AveragedCopy& copy, const std::vector<NamedTensor>& tensors,
                                     const std::vector<NamedTensor>& live, std::vector<size_t> candidates,
                                     const Distance& distance)
{
    if (copy.layout == CopyLayout::Dotless) {
        return pairDotless(copy, tensors, live, candidates);
    }
    // parameters() gives no buffers, and a tied weight once.
    std::unordered_set<const Recipe*> seen;
    std::erase_if(candidates, [&](size_t place) {
        const auto& [key, tensor] = live[place];
        return (tensor->hasShape() && (!isFloat(tensor->dtype()) || !seen.insert(tensor.get()).second)) ||
               lastSegment(key).starts_with("running_") || lastSegment(key) == "num_batches_tracked";
    });
    return pairInOrder(copy, tensors, live, candidates, distance);
}

} // namespace ckptscope
