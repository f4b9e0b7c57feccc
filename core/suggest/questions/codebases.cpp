#include "core/suggest/questions/codebases.h"

#include "core/io/parallel.h"
#include "core/remap/averaged_copy.h"
#include "core/suggest/outline/bare_key.h"
#include "core/suggest/outline/lexicon.h"
#include "core/text/strings.h"

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

/// These rules serve a model that is the same code with another option.
bool staysInCodebase(const Rule& rule)
{
    constexpr std::array kinds{"interpolate", "dequantize", "average", "use-ema", "unflatten", "join-slices"};
    return contains(kindName(rule), "fold-") || std::ranges::count(kinds, kindName(rule)) > 0;
}

bool rearrangesValues(const Rule& rule)
{
    const auto* change = std::get_if<TransformRule>(&rule.action);
    return change ? !std::holds_alternative<Resize>(change->transform)
                  : std::holds_alternative<SplitRule>(rule.action) || std::holds_alternative<JoinRule>(rule.action) ||
                        (std::holds_alternative<CustomRule>(rule.action) && !staysInCodebase(rule));
}

bool makesCopies(const Rule& rule)
{
    const auto* map = std::get_if<MapRule>(&rule.action);
    return (map && map->copy) || std::holds_alternative<MergeLoraRule>(rule.action); // a merge may untie a head
}

/// "layer_" of "layer_3" and "" of "3". Unset for a name such as fc1, whose number is part of what it means.
std::optional<std::string_view> beforeLayerNumber(std::string_view segment)
{
    const std::string_view stem = segment.substr(0, segment.size() - trailingDigits(segment).size());
    return stem.size() < segment.size() && (stem.empty() || stem.ends_with('_')) ? std::optional(stem) : std::nullopt;
}

bool hasLayerNumber(std::string_view path)
{
    return std::ranges::any_of(split(path, '.'),
                               [](std::string_view segment) { return beforeLayerNumber(segment).has_value(); });
}

/// Whether the two bare keys differ in a module's own name, or anywhere within a layer.
bool differWithin(std::string_view saved, std::string_view wanted)
{
    const suggest::Lexicon& lexicon = suggest::Lexicon::get();
    std::string_view from = lexicon.moduleOf(saved);
    std::string_view to = lexicon.moduleOf(wanted);
    if ((from == saved) != (to == wanted) || (from != saved && lastSegment(saved) != lastSegment(wanted))) {
        return true;
    }
    const bool isOutermost = parentPath(from).empty() && parentPath(to).empty();
    const bool areNumbers = parseNatural(lastSegment(from)) && parseNatural(lastSegment(to));
    if (lastSegment(from) != lastSegment(to) && !areNumbers) {
        return !isOutermost && !from.empty() && !to.empty();
    }
    const auto areAlike = [](std::string_view first, std::string_view second) {
        return first == second || (beforeLayerNumber(first) && beforeLayerNumber(first) == beforeLayerNumber(second));
    };
    while (!from.empty() && !to.empty() && areAlike(lastSegment(from), lastSegment(to))) {
        from = parentPath(from);
        to = parentPath(to);
    }
    return hasLayerNumber(from) && hasLayerNumber(to);
}

/// An averaged copy has lost its names, but is of the model's own code.
bool isUnnamedAverage(const Checkpoint& checkpoint, const Target& target, const std::string& saved)
{
    const std::string_view name = lastSegment(saved);
    if (parseNatural(name)) {
        const AddedSource* source = checkpoint.sourceOf(target.sources[0]);
        return lastSegment(parentPath(saved)) == shadowListName ||
               lastSegment((source ? *source->checkpoint : checkpoint).root()) == shadowListName;
    }
    return name.size() > lastSegment(target.key).size() && name.ends_with(undotted(target.key));
}

bool isPorted(const Plan& plan, const Target& target)
{
    const auto anyRule = [&](bool (*holds)(const Rule&)) {
        return std::ranges::any_of(target.rules, [&](size_t rule) { return holds(plan.rules[rule]); });
    };
    if (anyRule(rearrangesValues)) {
        return true;
    }
    const std::string& saved = keyAfterFolds(plan, target);
    const auto endsWith = [](std::string_view key, std::string_view end) {
        return key.ends_with(end) && (key.size() == end.size() || key[key.size() - end.size() - 1] == '.');
    };
    const bool isTiedHead = anyRule(makesCopies) && !hasLayerNumber(target.key);
    return !isTiedHead && !isUnnamedAverage(*plan.checkpoint, target, saved) && !endsWith(saved, target.key) &&
           !endsWith(target.key, saved) && differWithin(saved, target.key) &&
           differWithin(suggest::bareKeyOf(saved).key, suggest::bareKeyOf(target.key).key);
}

} // namespace

const std::string& keyAfterFolds(const Plan& plan, const Target& target)
{
    const std::string& saved = plan.sourceKey(target.sources[0]);
    for (const Stage* stage = target.stage.get(); stage && !stage->inputs.empty(); stage = stage->inputs[0].get()) {
        if (staysInCodebase(plan.rules[stage->rule]) && stage->inputs[0]->key == saved) {
            return stage->key;
        }
    }
    return saved;
}

std::vector<size_t> portedTargets(const Plan& plan)
{
    std::vector<char> marks(plan.targets.size());
    parallelForMany(marks.size(), [&](size_t index) {
        const Target& target = plan.targets[index];
        marks[index] = target.status == Status::Matched && !target.sources.empty() && isPorted(plan, target) ? 1 : 0;
    });
    std::vector<size_t> ported;
    for (size_t index = 0; index < marks.size(); ++index) {
        if (marks[index] != 0) {
            ported.push_back(index);
        }
    }
    return ported;
}

} // namespace ckptscope
