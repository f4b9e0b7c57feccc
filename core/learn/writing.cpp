#include "core/learn/writing.h"

#include "core/remap/companions.h"
#include "core/suggest/findings.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace ckptscope::learn {
namespace {

/// Every tensor goes through these in turn, and skips most.
enum class Round : uint8_t {
    Drop,
    EarlyCopy,
    Rename,
    Unstack,
    Permute,
    Reshape,
    Trim,
    Split,
    DropParts,
    Shuffle,
    Compute,
    Pad,
    Concat,
    LateReshape,
    LatePermute,
    Stack,
    Copy,
    Constant,
    Count,
};

/// A fit on its way to a target, and what it is called meanwhile.
struct Strand {
    const Fit* fit;
    /// Set if nothing is joined or stacked with it, so that it can take the target's name at once.
    std::string goal;
    std::string name{};
};

/// The shape in which rows are cut, permuted and joined, which has one dimension for them.
Shape workingShape(const Fit& fit, int64_t rows)
{
    Shape shape = fit.target.sizes;
    if (fit.movesRows()) {
        const auto first = shape.begin() + static_cast<ptrdiff_t>(fit.target.firstDim);
        shape.insert(shape.erase(first, shape.begin() + static_cast<ptrdiff_t>(fit.target.endDim)), rows);
    }
    return shape;
}

std::string idOf(const Solution& solution)
{
    std::string id;
    for (const Tiling& tiling : solution.slices) {
        for (const Fit& fit : tiling.parts) {
            id += fmt::format("{} {} [{}] [{}] [{}] {} {} {} {} {} {};", fit.source.slice.tensor,
                              fit.source.slice.index, fmt::join(fit.source.order, " "),
                              fmt::join(fit.target.order, " "), fmt::join(fit.target.sizes, " "), fit.from.start,
                              fit.from.groups, static_cast<int>(fit.shuffle.kind), fit.shuffle.number,
                              fit.shuffle.isForward, inlineJson(fit.agreement.arithmetic.rule()));
        }
    }
    return id;
}

/// The matrices that nothing uses, and that have the values of one which is used.
std::set<size_t> unusedTwins(Side& from, const Solutions& solutions)
{
    std::set<size_t> used;
    for (const auto& solution : solutions) {
        if (solution && !solution->slices.empty()) {
            used.insert(solution->first().source.slice.tensor);
        }
    }
    std::set<size_t> twins;
    for (size_t source = 0; source < from.size(); ++source) {
        const auto isTwin = [&](size_t other) {
            return from.shape(other) == from.shape(source) && std::ranges::all_of(std::views::iota(1, 9), [&](int nth) {
                       const int64_t place = scattered(nth, from.tensor(source).count());
                       return from.at(other, place) == from.at(source, place);
                   });
        };
        if (!used.contains(source) && from.familyOf(source).size() == 1 && from.shape(source).size() > 1 &&
            !from.isUniform(source) && std::ranges::any_of(used, isTwin)) {
            twins.insert(source);
        }
    }
    return twins;
}

class SolutionWriter {
public:
    SolutionWriter(Example& example, const Solutions& solutions, const Architectures& configs)
        : m_from(example.from),
          m_to(example.to),
          m_solutions(solutions),
          m_configs(configs),
          m_twins(unusedTwins(example.from, solutions))
    {
    }

    void write(bool dropsTheRest, Script& script)
    {
        gatherStrands();
        for (size_t source = 0; source < m_from.size(); ++source) {
            if (m_uses.contains(source)) {
                takeApart(source);
            } else if (dropsTheRest) {
                add(Round::Drop, {{"rule", "drop"}, {"note", doubtAboutDropping(source)}}, {m_from.key(source)});
            } else if (isGoal(m_from.key(source))) {
                add(Round::Rename, {{"rule", "map"}}, {m_from.key(source)}, {aside(m_from.key(source))});
            }
        }
        std::ranges::for_each(m_originals, [this](size_t target) { putTogether(target); });
        for (size_t target = 0; target < m_solutions.size(); ++target) {
            if (m_solutions[target] && m_solutions[target]->slices.empty() && !m_originals.empty()) {
                add(Round::Constant, m_solutions[target]->constant, {neighbourOf(target)}, {m_to.key(target)});
            }
        }
        std::ranges::for_each(m_rounds, [&script](const std::vector<KeyStep>& steps) { script.addRound(steps); });
    }

private:
    void add(Round round, Json rule, Keys from, Keys to = {})
    {
        m_rounds.at(static_cast<size_t>(round)).push_back({std::move(rule), std::move(from), std::move(to)});
    }

    bool isGoal(const std::string& key) const
    {
        const auto target = m_to.find(key);
        return target && m_solutions[*target];
    }

    /// What was idle in the example need not be in another checkpoint.
    std::string doubtAboutDropping(size_t source) const
    {
        if (adapterMarkOf(m_from.key(source)) || lastSegment(m_from.key(source)) == "alpha") {
            return fmt::format(
                "{}These belong to an adapter, so the rules hold only where they have the example's values",
                uncertainMark);
        }
        return m_twins.contains(source) ? fmt::format("{}In the example this is a copy of another tensor; if it has "
                                                      "been trained apart, that training is lost",
                                                      uncertainMark)
                                        : "";
    }

    static std::string aside(const std::string& key) { return "old." + key; }

    void gatherStrands()
    {
        // Of targets that are made alike, a head is the copy and an embedding the original.
        std::map<std::string, std::vector<size_t>> alike;
        for (size_t target = 0; target < m_solutions.size(); ++target) {
            if (m_solutions[target] && !m_solutions[target]->slices.empty()) {
                alike[idOf(*m_solutions[target])].push_back(target);
            }
        }
        for (const auto& [id, targets] : alike) {
            const size_t original = std::ranges::min(targets, {}, [this](size_t each) {
                return suggest::Lexicon::get().meaningOf(m_to.key(each)).has("head");
            });
            m_originals.insert(original);
            for (const size_t copy : targets) {
                if (copy != original) {
                    add(Round::Copy, {{"rule", "copy"}}, {m_to.key(original)}, {m_to.key(copy)});
                }
            }
        }
        for (const size_t target : m_originals) {
            for (const Tiling& tiling : m_solutions[target]->slices) {
                for (const Fit& fit : tiling.parts) {
                    const bool isAlone = tiling.parts.size() == 1 && !fit.target.slice.stackDim;
                    m_strands.emplace(&fit, Strand{&fit, isAlone ? m_to.key(target) : ""});
                    m_uses[fit.source.slice.tensor].push_back(&m_strands.at(&fit));
                }
            }
        }
    }

    /// A source that serves in several ways is copied for each. The parts of one split or stack are one way.
    void takeApart(size_t source)
    {
        std::vector<std::vector<Strand*>> ways;
        for (Strand* strand : m_uses[source]) {
            const Fit& fit = *strand->fit;
            const auto goesWith = [&fit](const Strand* other) {
                const Fit& known = *other->fit;
                const bool isDisjoint = known.from.start + known.from.share() <= fit.from.start ||
                                        fit.from.start + fit.from.share() <= known.from.start;
                return known.source.slice.stackDim == fit.source.slice.stackDim &&
                       (known.source.slice.index != fit.source.slice.index ||
                        (isDisjoint && known.source.order == fit.source.order && known.from.groups == fit.from.groups &&
                         workingShape(known, known.source.rows) == workingShape(fit, fit.source.rows)));
            };
            const auto way =
                std::ranges::find_if(ways, [&](const auto& strands) { return std::ranges::all_of(strands, goesWith); });
            (way == ways.end() ? ways.emplace_back() : *way).push_back(strand);
        }
        const std::string& key = m_from.key(source);
        for (size_t index = 0; index < ways.size(); ++index) {
            const std::vector<Strand*>& way = ways[index];
            const bool isStack = way[0]->fit->source.slice.stackDim.has_value();
            std::string name = !isStack && staysOne(way) ? way[0]->goal : "";
            name = !name.empty() ? name
                   : index > 0   ? fmt::format("copy{}.{}", index, key)
                   : isGoal(key) ? aside(key)
                                 : key;
            if (index > 0) {
                // The copy gets its name only once the renames have made room for it.
                const std::string copy = fmt::format("copy{}.{}", index, key);
                add(Round::EarlyCopy, {{"rule", "copy"}}, {key}, {m_from.find(name) ? copy : name});
                if (m_from.find(name)) {
                    add(Round::Rename, {{"rule", "map"}}, {copy}, {name});
                }
            } else if (name != key) {
                add(Round::Rename, {{"rule", "map"}}, {key}, {name});
            }
            isStack ? unstack(name, way) : cut(name, way);
        }
    }

    /// Whether one strand has it all, or all but some rows at one end.
    static bool staysOne(const std::vector<Strand*>& strands)
    {
        const Fit& fit = *strands[0]->fit;
        return strands.size() == 1 && fit.from.groups == 1 && 2 * fit.from.length > fit.source.rows &&
               (fit.from.start == 0 || fit.from.start + fit.from.length == fit.source.rows);
    }

    void unstack(const std::string& name, const std::vector<Strand*>& strands)
    {
        const Slice& slice = strands[0]->fit->source.slice;
        std::vector<std::vector<Strand*>> byIndex(m_from.shape(slice.tensor)[*slice.stackDim]);
        std::ranges::for_each(strands,
                              [&](Strand* strand) { byIndex[strand->fit->source.slice.index].push_back(strand); });
        Keys names;
        for (const std::vector<Strand*>& own : byIndex) {
            const bool hasGoal = !own.empty() && staysOne(own) && !own[0]->goal.empty();
            names.push_back(hasGoal ? own[0]->goal : fmt::format("{}.{}", name, names.size()));
            own.empty() ? add(Round::DropParts, {{"rule", "drop"}}, {names.back()}) : cut(names.back(), own);
        }
        add(Round::Unstack, {{"rule", "unstack"}, {"dim", *slice.stackDim}}, {name}, names);
    }

    void cut(const std::string& name, std::vector<Strand*> strands)
    {
        const Fit& first = *strands[0]->fit;
        const size_t dim = first.target.firstDim;
        if (!std::ranges::is_sorted(first.source.order)) {
            add(Round::Permute, transposing(first.source.order), {name});
        }
        if (const Shape shape = workingShape(first, first.source.rows); shape != first.source.sizes) {
            add(Round::Reshape, reshaping(first.source.sizes, shape), {name});
        }
        if (staysOne(strands)) {
            strands[0]->name = name;
            if (!first.takesAll()) {
                add(Round::Trim,
                    first.from.start == 0 ? Json{{"rule", "resize"}, {"dim", dim}, {"size", first.from.length}}
                                          : Json{{"rule", "shift"}, {"dim", dim}, {"rows", -first.from.start}},
                    {name});
            }
            return;
        }
        std::ranges::sort(strands, {}, [](const Strand* strand) { return strand->fit->from.start; });
        const int64_t groups = first.from.groups;
        Keys names;
        Shape sizes;
        int64_t reached = 0;
        const auto addPart = [&](const std::string& goal, int64_t end) {
            names.push_back(goal.empty() ? fmt::format("{}.{}", name, names.size()) : goal);
            sizes.push_back((end - std::exchange(reached, end)) * groups);
        };
        const auto dropUpTo = [&](int64_t end) {
            if (reached < end) {
                addPart({}, end);
                add(Round::DropParts, {{"rule", "drop"}}, {names.back()});
            }
        };
        for (Strand* strand : strands) {
            dropUpTo(strand->fit->from.start);
            addPart(strand->goal, reached + strand->fit->from.share());
            strand->name = names.back();
        }
        dropUpTo(first.source.rows / groups);
        Json rule{{"rule", "split"}, {"dim", dim}};
        describeParts(rule, sizes, groups, names[0]);
        if (rule["from_config"] == true || std::ranges::count(sizes, sizes[0]) != std::ssize(sizes)) {
            rule["ratios"] = inLowestTerms(sizes);
        }
        add(Round::Split, rule, {name}, names);
    }

    /// A family keeps the size of its heads as it grows, and a config that agrees with the example knows better still.
    void describeParts(Json& rule, const Shape& sizes, int64_t groups, const std::string& key) const
    {
        const int64_t share = std::ranges::min(sizes) / groups;
        const auto heads = m_configs.headsAt(key);
        const int64_t shared = heads ? heads->keyValueHeads * heads->headSize : 0;
        if (groups > 1) {
            const bool countsGroups = groups <= 8 && sizes.size() != 3 && share > 1 &&
                                      (!heads || heads->headSize != share) && !isAttention(key);
            rule[countsGroups ? "groups" : "head_size"] = countsGroups ? groups : share;
        }
        rule["from_config"] = heads && sizes == Shape{heads->heads * heads->headSize, shared, shared} &&
                              (groups == 1 ? heads->keyValueHeads > 1 : groups == heads->keyValueHeads);
    }

    static bool isAttention(const std::string& key) { return suggest::Lexicon::get().meaningOf(key).has("attn"); }

    Json ruleOf(const Fit& fit, const std::string& key) const
    {
        const Shuffle& shuffle = fit.shuffle;
        Json rule{{"rule", "swap-halves"}, {"dim", fit.target.firstDim}};
        if (shuffle.kind == Shuffle::Kind::Rotary) {
            const auto heads = m_configs.headsAt(key);
            if (shuffle.rotating > 0) {
                rule.update({{"rotary_size", shuffle.rotating}, {"rotary_start", shuffle.firstRotating}});
            }
            rule.update({{"rule", "rope-permute"},
                         {"to", shuffle.isForward ? "halves" : "pairs"},
                         {"head_size", shuffle.number},
                         {"from_config", heads && heads->headSize == shuffle.number && shuffle.rotating == 0}});
        } else if (shuffle.kind == Shuffle::Kind::Regroup) {
            rule.update({{"rule", "regroup"},
                         {"to", shuffle.isForward ? "grouped" : "plain"},
                         {"ratios", shuffle.ratios},
                         {"order", shuffle.order}});
            Shape sizes = shuffle.ratios;
            const int64_t unit = fit.from.length / std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
            std::ranges::for_each(sizes, [unit](int64_t& size) { size *= unit; });
            describeParts(rule, sizes, shuffle.number, key);
        }
        return rule;
    }

    Json arithmeticOf(const Fit& fit) const
    {
        Json rule = fit.agreement.arithmetic.rule();
        const std::string& key = m_from.key(fit.source.slice.tensor);
        const std::string_view scope = parentPath(parentPath(key));
        for (size_t source = 0; source < m_from.size() && fit.agreement.arithmetic.multiply != 1; ++source) {
            if (!m_uses.contains(source) && m_from.tensor(source).count() == 1 && isWithin(m_from.key(source), scope) &&
                !scope.empty()) {
                rule["note"] = fmt::format("{}In the example this factor may have come from the number in '{}', so it "
                                           "holds only where that is the same",
                                           uncertainMark, lastSegment(m_from.key(source)));
            }
        }
        return rule;
    }

    /// Returns the name of the result.
    std::string join(const Tiling& tiling, const std::string& goal)
    {
        Keys names;
        Shape sizes;
        for (const Fit& fit : tiling.parts) {
            const std::string& name = names.emplace_back(m_strands.at(&fit).name);
            sizes.push_back(fit.to.length);
            if (fit.shuffle.kind != Shuffle::Kind::None) {
                add(Round::Shuffle, ruleOf(fit, name), {name});
            }
            if (!fit.agreement.arithmetic.changesNothing()) {
                add(Round::Compute, arithmeticOf(fit), {name});
            }
        }
        const Fit& first = tiling.parts[0];
        const RowView& view = first.target;
        std::string name = names.size() == 1 ? names[0] : goal;
        if (names.size() > 1) {
            Json rule{{"rule", "concat"}, {"dim", view.firstDim}};
            describeParts(rule, sizes, first.to.groups, name);
            add(Round::Concat, rule, names, {name});
        } else if (tiling.padding) {
            const char* fill = tiling.padding == Padding::Mean ? "mean" : "zeros";
            add(Round::Pad,
                first.to.start > 0
                    ? Json{{"rule", "shift"}, {"dim", view.firstDim}, {"rows", first.to.start}}
                    : Json{{"rule", "resize"}, {"dim", view.firstDim}, {"size", view.rows}, {"fill", fill}},
                {name});
        }
        if (const Shape shape = workingShape(first, view.rows); shape != view.sizes) {
            add(Round::LateReshape, reshaping(shape, view.sizes), {name});
        }
        if (!std::ranges::is_sorted(view.order)) {
            add(Round::LatePermute, transposing(inverseOrder(view.order)), {name});
        }
        return name;
    }

    void putTogether(size_t target)
    {
        const Solution& solution = *m_solutions[target];
        const std::string& key = m_to.key(target);
        const std::optional<size_t> stackDim = solution.first().target.slice.stackDim;
        Keys names;
        for (const Tiling& tiling : solution.slices) {
            names.push_back(join(tiling, stackDim ? fmt::format("{}.{}", key, names.size()) : key));
        }
        if (stackDim) {
            add(Round::Stack, {{"rule", "stack"}, {"dim", *stackDim}}, names, {key});
        }
    }

    /// The made key that shares the most of its path.
    const std::string& neighbourOf(size_t target) const
    {
        const std::string& key = m_to.key(target);
        return m_to.key(std::ranges::max(m_originals, {}, [&](size_t other) {
            return scopeWithDot({key.begin(), std::ranges::mismatch(key, m_to.key(other)).in1}).size();
        }));
    }

    const Side& m_from;
    const Side& m_to;
    const Solutions& m_solutions;
    const Architectures& m_configs;
    std::set<size_t> m_twins;
    std::set<size_t> m_originals;
    std::map<const Fit*, Strand> m_strands;
    /// By source.
    std::map<size_t, std::vector<Strand*>> m_uses;
    std::array<std::vector<KeyStep>, static_cast<size_t>(Round::Count)> m_rounds;
};

} // namespace

void writeSolutions(Example& example, const Solutions& solutions, const Architectures& configs, bool dropsTheRest,
                    Script& script)
{
    SolutionWriter(example, solutions, configs).write(dropsTheRest, script);
}

} // namespace ckptscope::learn
