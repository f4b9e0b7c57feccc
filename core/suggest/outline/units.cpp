#include "core/suggest/outline/units.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>
#include <utility>

namespace ckptscope::suggest {
namespace {

using Members = std::vector<const Unit*>;

/// Unset if their shapes do not allow it.
std::optional<Unit> combined(const Members& members, bool stacks)
{
    Unit unit = *members[0];
    const size_t dim = unit.isStacked ? 1 : 0;
    for (const Unit* member : std::span(members).subspan(1)) {
        unit.modules.insert(unit.modules.end(), member->modules.begin(), member->modules.end());
        unit.meaning.features.insert(member->meaning.features.begin(), member->meaning.features.end());
        unit.meaning.isConvention = unit.meaning.isConvention || member->meaning.isConvention;
        std::erase_if(unit.shapes, [member](const auto& role) { return !member->shapes.contains(role.first); });
        for (auto& [role, shape] : unit.shapes) {
            std::optional<Shape> other = member->shapes.at(role);
            if (!stacks && shape && other && dim < std::min(shape->size(), other->size())) {
                (*shape)[dim] += (*other)[dim];
                (*other)[dim] = (*shape)[dim];
            }
            if (shape != other || member->isStacked != members[0]->isStacked) {
                return std::nullopt;
            }
        }
    }
    for (auto& [role, shape] : unit.shapes) {
        if (stacks && shape) {
            shape->insert(shape->begin(), std::ssize(members));
        }
    }
    unit.isStacked = unit.isStacked || stacks;
    unit.parts = stacks ? 1 : members.size();
    return unit.shapes.contains(unit.mainRole) ? std::optional(unit) : std::nullopt;
}

/// Modules that differ in one number, which counts up from 0.
std::vector<Unit> stacksOf(const std::vector<Unit>& singles)
{
    std::map<std::string, std::map<int64_t, const Unit*>> byRest;
    for (const Unit& unit : singles) {
        for (const std::string_view segment : split(unit.path, '.')) {
            const std::string_view digits = trailingDigits(segment);
            if (const auto number = parseNatural(digits)) {
                byRest[std::string(unit.path).replace(digits.data() - unit.path.data(), digits.size(), "#")][*number] =
                    &unit;
            }
        }
    }
    std::vector<Unit> stacks;
    for (const auto& [rest, numbered] : byRest) {
        Members members;
        std::ranges::transform(numbered, std::back_inserter(members), [](const auto& each) { return each.second; });
        if (auto stack = members.size() > 1 && numbered.rbegin()->first + 1 == std::ssize(members)
                             ? combined(members, true)
                             : std::nullopt) {
            stack->path = rest;
            stacks.push_back(std::move(*stack));
        }
    }
    return stacks;
}

/// Modules whose names are the same but for q, k and v, or for gate and up.
std::vector<Unit> namedFusionsOf(const Members& units)
{
    std::vector<Unit> fused;
    for (const std::vector<std::string>& ideas : Lexicon::get().fusions) {
        std::map<std::string, std::multimap<size_t, const Unit*>> byRest;
        for (const Unit* unit : units) {
            const auto isMeant = [unit](const std::string& idea) { return unit->meaning.has(idea); };
            if (std::ranges::count_if(ideas, isMeant) != 1) {
                continue;
            }
            std::string rest(parentPath(unit->path));
            for (const auto& [feature, weight] : unit->meaning.features) {
                rest += weight == 1 && std::ranges::count(ideas, feature) == 0 ? " " + feature : "";
            }
            byRest[rest].emplace(std::ranges::find_if(ideas, isMeant) - ideas.begin(), unit);
        }
        for (const auto& [rest, found] : byRest) {
            Members members;
            for (size_t place = 0; place < ideas.size() && found.count(place) == 1; ++place) {
                members.push_back(found.find(place)->second);
            }
            if (auto unit = members.size() == ideas.size() ? combined(members, false) : std::nullopt) {
                fused.push_back(std::move(*unit));
            }
        }
    }
    return fused;
}

/// Fusions that only the sizes suggest: one more matrix behind q, k and v, or all the like modules of a scope.
std::vector<Unit> guessedFusionsOf(const std::vector<Unit>& singles, const std::vector<Unit>& named)
{
    constexpr size_t mostParts = 4;
    constexpr size_t mostUnits = 40;
    std::vector<Unit> fused;
    std::map<std::pair<std::string_view, Shape>, Members> siblings;
    for (const Unit& unit : singles.size() <= mostUnits ? std::span(singles) : std::span<const Unit>()) {
        if (!unit.shape() || unit.shape()->size() < 2) {
            continue;
        }
        siblings[{parentPath(unit.path), *unit.shape()}].push_back(&unit);
        for (const Unit& fusion : named) {
            const bool isApart = std::ranges::count(fusion.modules, unit.modules[0]) == 0;
            if (auto longer = fusion.parts == 3 && isApart ? combined({&fusion, &unit}, false) : std::nullopt) {
                longer->parts = fusion.parts + 1;
                fused.push_back(std::move(*longer));
            }
        }
    }
    for (auto& [place, members] : siblings) {
        std::ranges::sort(members, naturalLess, &Unit::path);
        const auto hasName = [&](const Unit& fusion) {
            return std::ranges::count(fusion.modules, members[0]->modules[0]) > 0;
        };
        if (auto unit = members.size() > 1 && members.size() <= mostParts && std::ranges::none_of(named, hasName)
                            ? combined(members, false)
                            : std::nullopt) {
            fused.push_back(std::move(*unit));
        }
    }
    std::ranges::for_each(fused, [](Unit& unit) { unit.isGuess = true; });
    return fused;
}

/// post_attention_layernorm comes before the feed-forward part in most code, but means just what it says in some.
bool mayMeanWhatItSays(const Outline& outline, const Module& module)
{
    const Lexicon& lexicon = Lexicon::get();
    return lexicon.isBorrowed(lastSegment(module.path)) &&
           std::ranges::any_of(outline.scopes()[module.scope].modules, [&](size_t index) {
               const Module& other = outline.modules()[index];
               if (&other == &module || other.isMatrix || other.scope != module.scope) {
                   return false;
               }
               const Meaning meaning = lexicon.meaningOf(lastSegment(other.path));
               return meaning.has("mlp") && meaning.has("norm");
           });
}

} // namespace

std::vector<Unit> singleUnits(const Outline& outline, const std::vector<size_t>& modules, std::string_view region)
{
    std::vector<Unit> units;
    for (const size_t index : modules) {
        const Module& module = outline.modules()[index];
        Unit& unit = units.emplace_back(Unit{
            .modules = {index}, .mainRole = module.mainRole, .path = std::string(relativePath(module.path, region))});
        unit.isGuess = mayMeanWhatItSays(outline, module);
        unit.meaning =
            Lexicon::get().meaningOf(unit.isGuess ? joinPath(parentPath(unit.path), "post_attn_norm") : unit.path);
        for (const auto& [role, key] : module.keys) {
            const Recipe& tensor = outline.tensorOf(key);
            unit.shapes[role] = tensor.hasShape() ? std::optional(tensor.shape()) : std::nullopt;
        }
    }
    return units;
}

std::vector<Unit> compositeUnits(const std::vector<Unit>& singles, const std::vector<Unit>& others)
{
    std::vector<Unit> all = stacksOf(singles);
    Members members;
    for (const std::vector<Unit>* units : {&singles, &std::as_const(all)}) {
        std::ranges::transform(*units, std::back_inserter(members), [](const Unit& unit) { return &unit; });
    }
    const std::vector<Unit> named = namedFusionsOf(members);
    std::ranges::copy(named, std::back_inserter(all));
    std::ranges::move(guessedFusionsOf(singles, named), std::back_inserter(all));

    std::set<int64_t> sizes;
    for (const Unit& other : others) {
        sizes.insert(other.shape() ? elementCount(*other.shape()) : -1);
    }
    std::erase_if(all, [&sizes](const Unit& unit) {
        const bool canTell = unit.shape() && !sizes.contains(-1);
        return canTell ? !sizes.contains(elementCount(*unit.shape()))
                       : unit.isGuess || (unit.isStacked && !unit.meaning.has("expert"));
    });
    return all;
}

} // namespace ckptscope::suggest
