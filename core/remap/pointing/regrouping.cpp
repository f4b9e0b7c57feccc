#include "core/remap/pointing/regrouping.h"

#include "core/io/error.h"
#include "core/model/architecture.h"
#include "core/remap/pointing/generalise.h"

#include <algorithm>

namespace ckptscope {
namespace {

/// A row under the name that a new rule would see, with the shape of its largest tensor if that is known.
struct Member {
    std::string path;
    std::optional<Shape> shape;
};

void consider(Member& member, const Recipe& tensor)
{
    if (tensor.hasShape() && (!member.shape || tensor.count() > elementCount(*member.shape))) {
        member.shape = tensor.shape();
    }
}

std::optional<Member> sourceMember(const Plan& plan, const Pointee& source)
{
    const auto path = currentPath(plan, source);
    Member member{path.value_or(""), {}};
    for (size_t i = 0; i < plan.sources.size(); ++i) {
        if (const StagePtr& stage = plan.sources[i].stage; isWithin(plan.sourceKey(i), source.path)) {
            consider(member, stage ? *stage->tensor : *plan.checkpoint->weights()[i].tensor);
        }
    }
    return path ? std::optional(member) : std::nullopt;
}

Member targetMember(const Plan& plan, const Pointee& target)
{
    Member member{target.path, {}};
    for (const auto& [key, tensor] : plan.model->weights()) {
        if (isWithin(key, target.path)) {
            consider(member, *tensor);
        }
    }
    return member;
}

/// The first dimension in which they differ. The last is given as -1, which also suits a bias.
int64_t differingDim(const Shape& whole, const Shape& part)
{
    const int64_t dim = std::ranges::mismatch(whole, part).in1 - whole.begin();
    return dim == std::ssize(whole)                                                 ? 0
           : dim > 0 && dim + 1 == std::ssize(whole) && whole.size() == part.size() ? -1
                                                                                    : dim;
}

/// Joining and splitting mirror each other: `whole` is the one tensor, and `parts` the several.
class Candidates {
public:
    Candidates(Member whole, std::vector<Member> parts, bool joins)
        : m_whole(std::move(whole)), m_parts(std::move(parts)), m_joins(joins)
    {
    }

    std::vector<Rules> all() const
    {
        const bool knowsShapes = m_whole.shape && m_parts[0].shape;
        const bool stacks = knowsShapes && m_whole.shape->size() == m_parts[0].shape->size() + 1;
        const int64_t dim = knowsShapes ? differingDim(*m_whole.shape, *m_parts[0].shape) : 0;
        std::vector<std::string> paths;
        std::ranges::transform(m_parts, std::back_inserter(paths), &Member::path);

        std::vector<Rules> candidates;
        const bool mayCount = stacks || (paths.size() > 1 && (m_joins || !knowsShapes));
        for (const GroupPattern& group :
             mayCount ? groupGeneralisations(m_whole.path, paths, true) : std::vector<GroupPattern>()) {
            if (group.parts.size() == 1) {
                candidates.push_back({ruleFor(group, stacks || !knowsShapes, dim)});
            } else if (stacks) {
                candidates.push_back(inTwoSteps(group));
            }
        }
        for (const GroupPattern& group :
             paths.size() > 1 ? groupGeneralisations(m_whole.path, paths, false) : std::vector<GroupPattern>()) {
            candidates.push_back({ruleFor(group, stacks, dim)});
        }
        return candidates;
    }

private:
    Rule ruleFor(GroupPattern group, bool stacks, int64_t dim) const
    {
        const std::string anchor = group.isAnchored ? "^" : "";
        if (!m_joins) {
            return {SplitRule{.from = anchor + group.whole, .to = group.parts, .unstack = stacks, .dim = dim}};
        }
        for (std::string& part : group.parts) {
            part.insert(0, anchor);
        }
        return {JoinRule{.from = group.parts, .to = group.whole, .stack = stacks, .dim = dim}};
    }

    /// The parts of each expert make one tensor, and those are the slices of the whole.
    Rules inTwoSteps(const GroupPattern& group) const
    {
        const std::string slice = group.whole + "." + std::string(countingIndex);
        const Shape sliceShape(m_whole.shape->begin() + 1, m_whole.shape->end());
        const Rule inner =
            ruleFor({slice, group.parts, group.isAnchored}, false, differingDim(sliceShape, *m_parts[0].shape));
        const Rule outer = ruleFor({group.whole, {slice}, group.isAnchored}, true, 0);
        return m_joins ? Rules{inner, outer} : Rules{outer, inner};
    }

    Member m_whole;
    std::vector<Member> m_parts;
    bool m_joins;
};

struct RegroupingTrial {
    Regrouping regrouping;
    bool hasProblem = false;
    int64_t hits = 0;

    /// The earlier of equals is the more general.
    auto rank() const
    {
        return std::tuple(regrouping.effect.broken, -regrouping.effect.fixed, hits == 0, hasProblem, hits);
    }
};

std::optional<RegroupingTrial> tryOut(const Plan& plan, Rules added)
{
    try {
        std::ranges::for_each(added, validate);
    } catch (const Error&) {
        return std::nullopt;
    }
    const Plan after = withRulesAdded(plan, added);
    const RuleOutcome& outcome = after.outcomes[plan.rules.size()];
    return RegroupingTrial{{std::move(added), effectOf(plan, after)}, !outcome.problem.empty(), outcome.hits};
}

/// With its sizes in it, a split does the same without the model. That needs every layer to have the same ones.
void storeSizes(const Plan& plan, const std::vector<Member>& parts, RegroupingTrial& trial)
{
    Rules rules = trial.regrouping.rules;
    auto* split = std::get_if<SplitRule>(&rules.back().action);
    if (!split || split->unstack || split->to.size() != parts.size() ||
        !std::ranges::all_of(parts, [](const Member& part) { return part.shape && !part.shape->empty(); })) {
        return;
    }
    for (const Member& part : parts) {
        split->sizes.push_back(split->dim >= 0 && split->dim < std::ssize(*part.shape) ? (*part.shape)[split->dim]
                                                                                       : part.shape->back());
    }
    if (const auto sized = tryOut(plan, std::move(rules)); sized && sized->rank() <= trial.rank()) {
        trial = *sized;
    }
}

} // namespace

std::optional<Regrouping> proposeRegrouping(const Plan& plan, std::vector<Pointee> sources,
                                            std::vector<Pointee> targets)
{
    if (sources.empty() || targets.empty() || (sources.size() > 1 && targets.size() > 1)) {
        return std::nullopt;
    }
    // A weight with no bias is shown as a key, and then stands for its scope.
    if (!std::ranges::all_of(sources, &Pointee::isKey) || !std::ranges::all_of(targets, &Pointee::isKey)) {
        for (std::vector<Pointee>* side : {&sources, &targets}) {
            for (Pointee& each : *side) {
                each = each.isKey && lastSegment(each.path) == "weight" ? Pointee{std::string(parentPath(each.path))}
                                                                        : each;
            }
        }
    }
    std::vector<Member> from;
    std::vector<Member> to;
    for (const Pointee& source : sources) {
        const auto member = sourceMember(plan, source);
        if (!member) {
            return std::nullopt;
        }
        from.push_back(*member);
    }
    std::ranges::transform(targets, std::back_inserter(to),
                           [&](const Pointee& target) { return targetMember(plan, target); });
    const bool joins = from.size() > 1 ||
                       (to.size() == 1 && to[0].shape && from[0].shape && to[0].shape->size() > from[0].shape->size());

    std::optional<RegroupingTrial> best;
    for (Rules& candidate : Candidates(joins ? to[0] : from[0], joins ? from : to, joins).all()) {
        if (auto trial = tryOut(plan, std::move(candidate)); trial && (!best || trial->rank() < best->rank())) {
            best = std::move(trial);
        }
    }
    if (!best) {
        return std::nullopt;
    }
    storeSizes(plan, to, *best);
    return best->regrouping;
}

TransformRule proposeTransform(const Plan& plan, const std::string& key, Transform transform)
{
    const auto target = std::ranges::find(plan.targets, key, &Target::key);
    const bool hasShapes =
        target != plan.targets.end() && target->tensor && target->expected && target->expected->hasShape();
    // Whatever happens to the rows of a weight must happen to its bias.
    bool actsOnRows = !std::holds_alternative<Transpose>(transform) && !std::holds_alternative<Reshape>(transform);
    if (auto* resize = std::get_if<Resize>(&transform); resize && hasShapes) {
        resize->dim = differingDim(target->expected->shape(), target->tensor->shape());
        actsOnRows = resize->dim == 0;
    }
    if (auto* rope = std::get_if<RopePermute>(&transform)) {
        if (const auto counts = Architectures(plan.model.get(), plan.checkpoint.get()).headsAt(key)) {
            rope->headSize = counts->headSize;
        }
    }
    const bool takesScope = actsOnRows && (key.ends_with(".weight") || key.ends_with(".bias"));
    std::vector<std::string_view> names;
    for (const Target& each : plan.targets) {
        if (each.tensor) {
            names.push_back(each.key);
        }
    }
    for (const SourceFate& fate : plan.sources) {
        if (fate.targets.empty() && fate.finalKey) {
            names.push_back(*fate.finalKey);
        }
    }
    return {shortestPattern(takesScope ? parentPath(key) : key, !takesScope, names), std::move(transform)};
}

} // namespace ckptscope
