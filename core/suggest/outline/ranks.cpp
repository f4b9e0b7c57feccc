#include "core/suggest/outline/ranks.h"

#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::suggest {

bool areOrdered(const Unit& first, const Unit& second)
{
    const std::vector<int64_t>& order = first.meaning.order;
    const auto [own, other] = std::ranges::mismatch(order, second.meaning.order);
    const size_t place = own - order.begin();
    if (own == order.end() || other == second.meaning.order.end()) {
        return false;
    }
    const auto wordsUpTo = [place](const Unit& unit) {
        const std::string_view last = split(unit.path, '.')[place / 2];
        return templateOf(std::string_view(unit.path.data(), last.data() + last.size()));
    };
    return place % 2 == 0 || wordsUpTo(first) == wordsUpTo(second);
}

bool isInner(const Outline& side, size_t scope, size_t region)
{
    return side.scopes()[scope].modules.size() < side.scopes()[region].modules.size();
}

std::vector<Ranks> ranksOf(const std::vector<Unit>& units, const Outline& side, size_t region)
{
    std::map<Shape, std::vector<size_t>> byShape;
    for (size_t i = 0; i < units.size(); ++i) {
        Shape shape = withoutOnes(units[i].shape().value_or(Shape()));
        if (shape.size() < 2) { // a norm and a bare vector are no rivals
            shape.push_back(-std::ssize(units[i].shapes));
        }
        if (units[i].isSingle() || units[i].parts > 1) {
            byShape[shape].push_back(i);
        }
    }
    std::vector<Ranks> ranks(units.size());
    for (auto& [shape, members] : byShape) {
        std::array<size_t, 2> levels{};
        for (size_t place = 0; place < members.size(); ++place) {
            Ranks& own = ranks[members[place]];
            own.declared = {place, side.hasDeclaredOrder() ? members.size() : 0};
            own.isInner = isInner(side, side.modules()[units[members[place]].modules[0]].scope, region);
            ++levels[own.isInner ? 1 : 0];
        }
        std::ranges::for_each(members, [&](size_t member) { ranks[member].levels = levels; });
        const auto orderOf = [&units](size_t i) -> const auto& { return units[i].meaning.order; };
        std::ranges::stable_sort(members, {}, orderOf);
        std::map<std::string, std::vector<size_t>> families;
        for (size_t place = 0; place < members.size(); ++place) {
            const auto isUnordered = [&](size_t other) {
                return other < members.size() && !areOrdered(units[members[place]], units[members[other]]);
            };
            const bool isTied = isUnordered(place - 1) || isUnordered(place + 1);
            ranks[members[place]].running = {place, isTied ? 0 : members.size()};
            families[templateOf(units[members[place]].path)].push_back(members[place]);
        }
        for (const auto& [name, family] : families) {
            for (size_t place = 0; place < family.size() && !units[family[place]].meaning.isConvention; ++place) {
                ranks[family[place]].numbered = {place, family.size()};
            }
        }
    }
    return ranks;
}

} // namespace ckptscope::suggest
