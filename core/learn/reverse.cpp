#include "core/learn/reverse.h"

#include "core/io/error.h"
#include "core/learn/script.h"
#include "core/remap/lean_plan.h"
#include "core/remap/report.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules/reparametrized.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

namespace ckptscope {
namespace {

using namespace learn;
using Stages = std::vector<const Stage*>;

class Reverser {
public:
    explicit Reverser(const Plan& plan) : m_plan(plan), m_script(resultKeys(plan))
    {
        // Renames that follow one another are undone together, since a plan keeps no names in between.
        for (size_t rule = 0; rule < plan.rules.size(); ++rule) {
            m_phaseOf.push_back(rule > 0 && onlyRenames(rule) && onlyRenames(rule - 1) ? m_phaseOf.back() : rule);
        }
        std::unordered_set<const Stage*> seen;
        for (const Target& target : plan.targets) {
            if (target.status == Status::Matched && target.stage) {
                gather(*target.stage, seen);
            }
        }
    }

    Reversal run()
    {
        for (const Target& target : m_plan.targets) {
            if (target.status != Status::Matched &&
                m_plan.model) { // the model's own, which the checkpoint had no part in
                m_drops.push_back({{{"rule", "drop"}}, {target.key}});
            }
        }
        m_script.addRound(std::exchange(m_drops, {}));
        for (const auto& [rule, stages] : std::views::reverse(m_byPhase)) {
            undo(rule, stages);
        }
        for (size_t source = 0; source < m_plan.sources.size(); ++source) {
            if (const std::string& key = m_plan.sourceKey(source); !m_script.has(key) && !m_named.contains(key)) {
                const SourceFate& fate = m_plan.sources[source];
                m_losses[fate.dropped ? fmt::format("{} leaves these out", nameOf(fate.rules[0]))
                                      : "The result does not hold these"]
                    .push_back(key);
            }
        }
        const auto comesBack = [this](const NamedTensor& weight) { return m_script.has(weight.key); };
        if (!m_losses.empty() && std::ranges::none_of(m_plan.checkpoint->weights(), comesBack)) {
            throw Error(ErrorKind::Refused, m_plan.checkpoint->path(),
                        "none of its keys would come back. " +
                            Reversal::Loss{m_losses.begin()->first, m_losses.begin()->second}.text(),
                        "Keep the original");
        }
        Reversal reversal{m_script.rules()};
        for (auto& [why, keys] : m_losses) {
            reversal.losses.push_back({why, std::move(keys)});
        }
        return reversal;
    }

private:
    static Keys resultKeys(const Plan& plan)
    {
        Keys keys;
        for (const Target& target : plan.targets) {
            if (target.status == Status::Matched || plan.model) {
                keys.push_back(target.key);
            }
        }
        return keys;
    }

    bool onlyRenames(size_t rule) const
    {
        const auto* map = std::get_if<MapRule>(&m_plan.rules[rule].action);
        return map && !map->copy;
    }

    std::string nameOf(size_t rule) const
    {
        return fmt::format("Rule {} ({})", rule + 1, kindName(m_plan.rules[rule]));
    }

    /// What the stage's phase started from.
    const std::vector<StagePtr>& inputsOf(const Stage* stage) const
    {
        while (stage->inputs[0]->kind == Stage::Kind::Rule &&
               m_phaseOf[stage->inputs[0]->rule] == m_phaseOf[stage->rule]) {
            stage = stage->inputs[0].get();
        }
        return stage->inputs;
    }

    void gather(const Stage& stage, std::unordered_set<const Stage*>& seen)
    {
        if (stage.kind == Stage::Kind::Rule && seen.insert(&stage).second) {
            m_byPhase[m_phaseOf[stage.rule]].push_back(&stage);
            std::ranges::for_each(inputsOf(&stage), [&](const StagePtr& input) { gather(*input, seen); });
        }
    }

    void lose(const Stage& stage, const std::string& why)
    {
        if (stage.kind == Stage::Kind::Checkpoint && m_named.insert(stage.key).second) {
            m_losses[why].push_back(stage.key);
        }
        std::ranges::for_each(stage.inputs, [&](const StagePtr& input) { lose(*input, why); });
    }

    void drop(const Stage& stage) { m_drops.push_back({{{"rule", "drop"}}, {stage.key}}); }

    void undo(size_t rule, Stages stages)
    {
        std::erase_if(stages, [this](const Stage* stage) { return !m_script.has(stage->key); });
        const Json forward = ruleJson(m_plan.rules[rule]);
        std::map<std::string, Stages> byInput;
        std::ranges::for_each(stages, [&](const Stage* stage) { byInput[inputsOf(stage)[0]->key].push_back(stage); });
        for (const Stage* stage : stages) {
            const std::string& input = inputsOf(stage)[0]->key;
            const Stages& fellows = byInput[input];
            if (std::holds_alternative<SplitRule>(m_plan.rules[rule].action)) {
                if (stage == fellows[0]) {
                    undoSplit(forward, fellows);
                }
            } else if (forward["rule"] == "unfold-weight-norm") {
                undoUnfolding(*stage, fellows);
            } else if (stage->operation && forward["rule"] != "constant") {
                undoOperation(forward, *stage);
            } else if (stage->operation || stage != fellows[0] ||
                       (!onlyRenames(rule) && input != stage->key && m_script.has(input))) {
                drop(*stage); // a constant or a copy
            } else if (input != stage->key) {
                m_renames.push_back({{{"rule", "map"}}, {stage->key}, {input}});
            }
        }
        for (std::vector<KeyStep>* steps : {&m_drops, &m_changes, &m_renames}) {
            m_script.addRound(std::exchange(*steps, {}));
        }
    }

    static void addGroups(const Json& forward, const Shape& sizes, int64_t groups, Json& rule)
    {
        if (groups > 1) {
            rule[forward.contains("head_size") ? "head_size" : "groups"] =
                forward.contains("head_size") ? std::ranges::min(sizes) / groups : groups;
            rule["from_config"] = forward.contains("from_config");
        }
    }

    void undoSplit(const Json& forward, Stages parts)
    {
        const auto cutOf = [](const Stage* part) {
            const auto* select = std::get_if<op::Select>(part->operation.get());
            return select ? op::Cut{select->dim, select->index, 1} : std::get<op::Cut>(*part->operation);
        };
        std::ranges::sort(parts, {}, [&](const Stage* part) { return cutOf(part).start; });
        const Stage& whole = *parts[0]->inputs[0];
        const op::Cut first = cutOf(parts[0]);
        Keys keys;
        Shape sizes;
        int64_t length = 0;
        for (const Stage* part : parts) {
            keys.push_back(part->key);
            length += sizes.emplace_back(cutOf(part).length * first.groups);
        }
        if (length != whole.tensor->shape()[first.dim]) {
            lose(whole, fmt::format("{} cuts these, and the result lacks a part of each", nameOf(parts[0]->rule)));
            std::ranges::for_each(parts, [this](const Stage* part) { drop(*part); });
            return;
        }
        Json rule{{"rule", forward["rule"] == "unstack" ? "stack" : "concat"}, {"dim", first.dim}};
        addGroups(forward, sizes, first.groups, rule);
        m_changes.push_back({rule, keys, {whole.key}});
    }

    void undoUnfolding(const Stage& stage, const Stages& fellows)
    {
        if (fellows.size() != 2) {
            lose(stage, fmt::format("{} parts these, and the result lacks a part of each", nameOf(stage.rule)));
            return drop(stage);
        }
        if (!stage.operation) {
            const Keys both{fellows[0]->key, fellows[1]->key};
            m_changes.push_back(
                {{{"rule", "fold-weight-norm"}}, {stage.inputs[0]->key}, {}, both, {stage.inputs[0]->key}});
        }
    }

    void undoOperation(const Json& forward, const Stage& stage)
    {
        const Stage& input = *stage.inputs[0];
        const Shape& before = input.tensor->shape();
        Keys inputs;
        std::ranges::transform(stage.inputs, std::back_inserter(inputs), &Stage::key);
        const auto change = [&](Json rule) { m_changes.push_back({std::move(rule), {stage.key}}); };
        const auto giveUp = [&](const auto& /*operation*/) {
            lose(stage, fmt::format("{} computes new values from these, which cannot be undone", nameOf(stage.rule)));
            drop(stage);
        };
        std::visit(
            Overloaded{
                [&](const op::Concat& concat) {
                    Shape sizes;
                    std::ranges::transform(stage.inputs, std::back_inserter(sizes),
                                           [&](const StagePtr& part) { return part->tensor->shape()[concat.dim]; });
                    Json rule{{"rule", "split"}, {"dim", concat.dim}};
                    if (std::ranges::count(sizes, sizes[0]) != std::ssize(sizes)) {
                        rule["ratios"] = inLowestTerms(sizes);
                    }
                    addGroups(forward, sizes, concat.groups, rule);
                    (inputs.size() > 1 ? m_changes : m_renames)
                        .push_back({inputs.size() > 1 ? rule : Json{{"rule", "map"}}, {stage.key}, inputs});
                },
                [&](const op::Stack& stack) {
                    if (inputs.size() > 1) {
                        m_changes.push_back({{{"rule", "unstack"}, {"dim", stack.dim}}, {stage.key}, inputs});
                    } else {
                        giveUp(stack);
                    }
                },
                [&](const op::Permute& permute) { change(transposing(inverseOrder(permute.order))); },
                [&](const op::Reshape& reshape) { change(reshaping(reshape.shape, before)); },
                [&](const op::SwapHalves& swap) { change({{"rule", "swap-halves"}, {"dim", swap.dim}}); },
                [&](const op::RopePermute& rope) {
                    const bool usesConfig = forward.contains("from_config") ||
                                            (!forward.contains("heads") && !forward.contains("head_size"));
                    change({{"rule", "rope-permute"},
                            {"to", rope.toHalves ? "pairs" : "halves"},
                            {"head_size", before[rope.dim] / rope.heads},
                            {"dim", rope.dim},
                            {"from_config", usesConfig}});
                },
                [&](const op::Pad& pad) { change({{"rule", "resize"}, {"dim", pad.dim}, {"size", before[pad.dim]}}); },
                [&](const op::Cut& cut) {
                    lose(stage, fmt::format("{} trims these, so the rows that it cut off come back as zeros",
                                            nameOf(stage.rule)));
                    change(
                        cut.start > 0
                            ? Json{{"rule", "shift"}, {"dim", cut.dim}, {"rows", cut.start}}
                            : Json{{"rule", "resize"}, {"dim", cut.dim}, {"size", before[cut.dim]}, {"fill", "zeros"}});
                },
                [&](const op::AddLora& lora) {
                    if (stage.inputs[1]->kind != Stage::Kind::Adapter) {
                        return giveUp(lora); // with its pairs filled in, a merged weight would get them twice
                    }
                    lose(stage,
                         fmt::format("{} merges an adapter into these, and they stay merged", nameOf(stage.rule)));
                },
                [&](const op::Custom& custom) {
                    if (!custom.inverse.empty()) {
                        change(parseJson(custom.inverse, {}));
                    } else if (forward["rule"] == "fold-weight-norm") {
                        lose(stage,
                             fmt::format(
                                 "{} folds these, so they come back as another gain and direction of the same weight",
                                 nameOf(stage.rule)));
                        m_changes.push_back({unfoldingFor(inputs[1], stage.inputs[1]->tensor->shape()),
                                             {stage.key},
                                             {},
                                             {stage.key},
                                             inputs});
                    } else {
                        giveUp(custom);
                    }
                },
                giveUp},
            *stage.operation);
    }

    const Plan& m_plan;
    Script m_script;
    std::vector<size_t> m_phaseOf;
    std::map<size_t, Stages> m_byPhase;
    std::vector<KeyStep> m_drops;
    std::vector<KeyStep> m_changes;
    std::vector<KeyStep> m_renames;
    std::map<std::string, Keys> m_losses;
    std::set<std::string> m_named;
};

} // namespace

std::string Reversal::Loss::text() const
{
    return why + ": " + listSome(foldedNames(keys));
}

Reversal reversalOf(const Plan& plan)
{
    refuseBrokenPlan(plan);
    if (!plan.checkpoint->added().empty()) {
        throw Error(ErrorKind::Refused, {},
                    "these rules take keys from several sources, so there is no one checkpoint to go back to",
                    "Reverse the rules of one source alone");
    }
    if (actKeyByKey(plan.rules)) { // it may be lean, and the way back follows the stages
        return Reverser(makePlan(plan.checkpoint, plan.model, plan.rules)).run();
    }
    return Reverser(plan).run();
}

} // namespace ckptscope
