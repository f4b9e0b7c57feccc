#include "core/verify/alternatives.h"

#include "core/learn/stencil.h"
#include "core/model/architecture.h"
#include "core/suggest/outline/lexicon.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace ckptscope::verify {
namespace {

using learn::Keys;
using learn::KeyStep;

/// A weight, with the tensors whose rows go with it.
struct Unit {
    const Target* weight = nullptr;
    std::vector<const Target*> members{};

    std::string_view module() const { return suggest::Lexicon::get().moduleOf(weight->key); }
    const Shape& shape() const { return weight->tensor->shape(); }
    /// GPT-2 stores its outputs in the second dimension.
    size_t outputDim() const
    {
        return shape().size() == 2 && members.size() > 1 && shape()[0] != members.back()->tensor->count() ? 1 : 0;
    }
    int64_t rows() const { return shape().empty() ? 1 : shape()[outputDim()]; }
    bool means(std::string_view idea) const
    {
        return suggest::Lexicon::get().meaningOf(lastSegment(module())).has(idea);
    }
};

std::vector<Unit> unitsOf(const Plan& plan, const std::vector<size_t>& targets)
{
    std::vector<Unit> units;
    for (const size_t index : targets) {
        const Target* target = &plan.targets[index];
        const Unit own{target};
        auto unit = std::ranges::find(units, own.module(), &Unit::module);
        unit = unit == units.end() ? units.insert(unit, own) : unit;
        unit->members.push_back(target);
        std::ranges::stable_partition(unit->members, [](const Target* each) {
            return contains(lastSegment(each->key), "weight") || each->tensor->shape().size() > 1;
        });
        unit->weight = unit->members[0];
    }
    return units;
}

/// The rule for the rows of each tensor of these units.
std::vector<KeyStep> onRows(const std::vector<const Unit*>& units, Json rule, std::optional<size_t> dim = {})
{
    std::vector<KeyStep> steps;
    for (const Unit* unit : units) {
        for (const Target* member : unit->members) {
            if (member == unit->weight || (member->tensor->shape() == Shape{unit->rows()} &&
                                           dim.value_or(unit->outputDim()) == unit->outputDim())) {
                rule["dim"] = member == unit->weight ? dim.value_or(unit->outputDim()) : 0;
                steps.push_back({rule, {member->key}});
            }
        }
    }
    return steps;
}

class Proposer {
public:
    Proposer(const Plan& plan, std::vector<Unit> units) : m_plan(plan), m_units(std::move(units)) {}

    std::vector<Alternative> run(const std::vector<Unit>& rivals)
    {
        std::set<size_t> rules;
        for (const Unit& unit : m_units) {
            std::ranges::copy_if(unit.weight->rules, std::inserter(rules, rules.end()), [this](size_t rule) {
                return std::holds_alternative<TransformRule>(m_plan.rules[rule].action) ||
                       std::holds_alternative<CustomRule>(m_plan.rules[rule].action);
            });
        }
        for (const size_t rule : rules) {
            m_all.push_back(
                {fmt::format("rule {} ({}), which is not needed", rule + 1, kindName(m_plan.rules[rule])), {}, {rule}});
        }
        addRotations();
        for (const Unit& unit : std::views::reverse(m_units)) {
            addOwn(unit);
            std::ranges::for_each(rivals, [&](const Unit& rival) { addSwap(unit, rival); });
        }
        std::ranges::for_each(std::views::reverse(m_units), [this](const Unit& unit) { addRegroupings(unit); });
        return std::move(m_all);
    }

    std::vector<Alternative> swapsOf(std::string_view module)
    {
        for (const Unit& unit : m_units) {
            if (unit.module() == module) {
                std::ranges::for_each(m_units, [&](const Unit& rival) { addSwap(unit, rival); });
            }
        }
        return std::move(m_all);
    }

private:
    void add(std::string cause, std::vector<KeyStep> steps) { m_all.push_back({std::move(cause), {std::move(steps)}}); }

    /// The model's own, or else all that could be.
    Shape headSizesFor(const Unit& unit) const
    {
        if (const auto heads = m_configs.headsAt(unit.weight->key); heads && unit.rows() % heads->headSize == 0) {
            return {heads->headSize};
        }
        Shape sizes;
        constexpr int64_t largestHead = 256;
        for (int64_t size = 2; size <= std::min(unit.rows(), largestHead); ++size) {
            if (unit.rows() % size == 0) {
                sizes.push_back(size);
            }
        }
        return sizes;
    }

    static std::vector<Json> rotationsOf(int64_t headSize)
    {
        std::vector<Json> rules;
        for (const int64_t share : {1, 2, 4}) {
            for (const char* to : headSize % (2 * share) == 0 && headSize >= 4 * share ? std::vector{"pairs", "halves"}
                                                                                       : std::vector<const char*>()) {
                rules.push_back({{"rule", "rope-permute"},
                                 {"to", to},
                                 {"head_size", headSize},
                                 {"rotary_size", share == 1 ? Json() : Json(headSize / share)}});
            }
        }
        return rules;
    }

    /// q and k are the ones that are named so, or else any two matrices that follow each other.
    void addRotations()
    {
        std::vector<std::vector<const Unit*>> sets(1);
        for (const Unit& unit : m_units) {
            if (unit.means("q") != unit.means("k") && !unit.means("v")) {
                sets[0].push_back(&unit);
            }
        }
        for (size_t first = 0; sets[0].empty() && first + 1 < m_units.size(); ++first) {
            if (m_units[first].shape().size() == 2 && m_units[first + 1].shape().size() == 2) {
                sets.push_back({&m_units[first], &m_units[first + 1]});
            }
        }
        for (const auto& units : sets) {
            for (const int64_t size :
                 units.size() < 2 ? Shape() : headSizesFor(*std::ranges::min(units, {}, &Unit::rows))) {
                const bool divides =
                    std::ranges::all_of(units, [size](const Unit* unit) { return unit->rows() % size == 0; });
                for (const Json& rule : divides ? rotationsOf(size) : std::vector<Json>()) {
                    add("the rotary layout of q and k", onRows(units, rule));
                }
            }
        }
    }

    void addOwn(const Unit& unit)
    {
        const Shape& shape = unit.shape();
        const Keys key{unit.weight->key};
        for (const int offset : shape.size() == 1 ? std::vector{1, -1} : std::vector<int>()) {
            add("a norm that one side stores minus one", {{{{"rule", "affine"}, {"add", offset}}, key}});
        }
        for (size_t first = 0; first < shape.size(); ++first) {
            for (size_t second = first + 1; second < shape.size(); ++second) {
                if (shape[first] == shape[second] && shape[first] > 1) {
                    add("a square weight that is transposed",
                        {{{{"rule", "transpose"}, {"dims", {first, second}}}, key}});
                }
            }
            if (shape.size() > 1 && shape[first] % 2 == 0 && (first == unit.outputDim() || shape.size() == 3)) {
                add("the order of two fused halves", onRows({&unit}, {{"rule", "swap-halves"}}, first));
            }
        }
    }

    void addSwap(const Unit& unit, const Unit& rival)
    {
        const auto shapeOf = [](const Target* member) { return member->tensor->shape(); };
        if (unit.weight == rival.weight || unit.shape() != rival.shape() ||
            !m_swapped.insert(std::minmax(unit.weight, rival.weight)).second) {
            return;
        }
        std::vector<KeyStep> steps;
        const bool isWhole = std::ranges::equal(unit.members, rival.members, {}, shapeOf, shapeOf);
        for (size_t index = 0; index < (isWhole ? unit.members.size() : 1); ++index) {
            steps.push_back({{{"rule", "map"}}, {unit.members[index]->key}, {rival.members[index]->key}});
            steps.push_back({{{"rule", "map"}}, {rival.members[index]->key}, {unit.members[index]->key}});
        }
        add(fmt::format("{} and {}, which have changed places", lastSegment(unit.module()),
                        lastSegment(rival.module())),
            std::move(steps));
    }

    /// Of q, k and v for each head size, with the smallest share of q first.
    std::vector<std::pair<Shape, int64_t>> fusionsOf(const Unit& unit) const
    {
        const auto heads = m_configs.headsAt(unit.weight->key);
        if (heads && unit.rows() == (heads->heads + 2 * heads->keyValueHeads) * heads->headSize) {
            return {{inLowestTerms({heads->heads, heads->keyValueHeads, heads->keyValueHeads}), heads->headSize}};
        }
        std::vector<std::pair<Shape, int64_t>> fusions;
        const int64_t width = unit.weight->tensor->count() / unit.rows();
        const int64_t shared = (unit.rows() - width) / 2;
        const Shape ratios = shared > 0 && width + 2 * shared == unit.rows() && width % shared == 0
                                 ? Shape{width / shared, 1, 1}
                                 : Shape{1, 1, 1};
        for (const int64_t size : unit.rows() > width ? headSizesFor(unit) : Shape()) {
            if (unit.rows() % ((ratios[0] + 2) * size) == 0) {
                fusions.emplace_back(ratios, size);
            }
        }
        return fusions;
    }

    void addRegroupings(const Unit& unit)
    {
        const auto regroup = [&unit](const Shape& ratios, bool toGrouped, const Json& headSize,
                                     const Shape& order = {}) {
            return onRows({&unit}, {{"rule", "regroup"},
                                    {"to", toGrouped ? "grouped" : "plain"},
                                    {"ratios", ratios},
                                    {"head_size", headSize},
                                    {"order", order}});
        };
        const auto fusions = unit.shape().size() < 2 ? decltype(fusionsOf(unit))() : fusionsOf(unit);
        for (Shape order{0, 1, 2}; !fusions.empty() && std::ranges::next_permutation(order).found;) {
            Shape ratios(3);
            for (size_t part = 0; part < 3; ++part) {
                ratios[order[part]] = fusions[0].first[part];
            }
            add("the order of the fused q, k and v", regroup(ratios, false, {}, order));
        }
        for (const bool toGrouped : unit.shape().size() < 2 ? std::vector<bool>() : std::vector{false, true}) {
            for (const auto& [ratios, headSize] : fusions) {
                add("the grouping of the fused q, k and v", regroup(ratios, toGrouped, headSize));
            }
            if (unit.rows() % 2 == 0 && unit.rows() > 2) {
                add("two fused parts that alternate on one side", regroup({1, 1}, toGrouped, 1));
            }
        }
        for (const auto& [ratios, headSize] : fusions) {
            std::ranges::for_each(rotationsOf(headSize),
                                  [&, &ratios = ratios](const Json& rule) { addFusedRotation(unit, ratios, rule); });
        }
    }

    void addFusedRotation(const Unit& unit, const Shape& ratios, const Json& rotation)
    {
        Alternative& alternative =
            m_all.emplace_back(Alternative{"the rotary layout of the fused q and k", {{}, {}, {}}});
        for (const KeyStep& each : onRows({&unit}, rotation)) {
            const std::string& key = each.from[0];
            const Keys parts{key + ".q", key + ".k", key + ".v"};
            alternative.rounds[0].push_back(
                {{{"rule", "split"}, {"ratios", ratios}, {"dim", each.rule["dim"]}}, {key}, parts});
            alternative.rounds[1].insert(alternative.rounds[1].end(),
                                         {{each.rule, {parts[0]}}, {each.rule, {parts[1]}}});
            alternative.rounds[2].push_back({{{"rule", "concat"}, {"dim", each.rule["dim"]}}, parts, {key}});
        }
    }

    const Plan& m_plan;
    Architectures m_configs{m_plan.model.get(), m_plan.checkpoint.get()};
    std::vector<Unit> m_units;
    std::set<std::pair<const Target*, const Target*>> m_swapped;
    std::vector<Alternative> m_all;
};

/// Where the number of a key's layer stands, if it has one.
std::optional<std::string_view> layerDigitsOf(const std::string& key)
{
    const std::vector<size_t> places = learn::layerPlacesIn(key, false);
    return places.empty() ? std::nullopt : std::optional(digitRuns(key)[places[0]]);
}

/// The same steps in each layer of their list that has their keys.
std::vector<KeyStep> inEveryLayer(const std::vector<KeyStep>& steps, const learn::Script& script, const Keys& keys)
{
    const std::string& example = steps[0].from[0];
    const auto own = layerDigitsOf(example);
    if (!own) {
        return steps;
    }
    const std::string list = example.substr(0, own->data() - example.data());
    std::set<std::string, decltype(&naturalLess)> layers(naturalLess);
    for (const std::string& key : keys) {
        if (const auto digits = layerDigitsOf(key); digits && key.substr(0, digits->data() - key.data()) == list) {
            layers.emplace(*digits);
        }
    }
    std::vector<KeyStep> all;
    for (const std::string& layer : layers) {
        for (KeyStep step : steps) {
            for (Keys* side : {&step.from, &step.to}) {
                std::ranges::for_each(*side, [&](std::string& key) {
                    if (key.starts_with(list + std::string(*own))) {
                        key.replace(list.size(), own->size(), layer);
                    }
                });
            }
            if (script.has(step.from[0]) &&
                std::ranges::none_of(all, [&step](const KeyStep& each) { return each.from == step.from; })) {
                all.push_back(std::move(step));
            }
        }
    }
    return all;
}

} // namespace

Rules Alternative::appliedTo(const Plan& plan, bool everywhere) const
{
    Rules rules;
    for (size_t rule = 0; rule < plan.rules.size(); ++rule) {
        if (!removed.contains(rule)) {
            rules.push_back(plan.rules[rule]);
        }
    }
    Keys keys;
    std::ranges::transform(plan.targets, std::back_inserter(keys), &Target::key);
    learn::Script script(keys);
    for (const std::vector<KeyStep>& steps : rounds) {
        script.addRound(everywhere && !steps.empty() ? inEveryLayer(steps, script, keys) : steps);
    }
    rules.insert(rules.end(), script.rules().begin(), script.rules().end());
    return rules;
}

Alternative Alternative::then(const Alternative& other) const
{
    Alternative both = *this;
    both.cause += ", and " + other.cause;
    both.rounds.insert(both.rounds.end(), other.rounds.begin(), other.rounds.end());
    both.removed.insert(other.removed.begin(), other.removed.end());
    return both;
}

std::vector<Alternative> alternativesFor(const Plan& plan, const std::vector<size_t>& targets,
                                         const std::vector<size_t>& rivals)
{
    return Proposer(plan, unitsOf(plan, targets)).run(unitsOf(plan, rivals));
}

std::vector<Alternative> swapsOf(const Plan& plan, std::string_view module, const std::vector<size_t>& rivals)
{
    return Proposer(plan, unitsOf(plan, rivals)).swapsOf(module);
}

} // namespace ckptscope::verify
