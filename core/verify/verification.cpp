#include "core/verify/verification.h"

#include "core/export/verdict/hazards.h"
#include "core/formats/open.h"
#include "core/learn/proof.h"
#include "core/model/interpreter.h"
#include "core/remap/report.h"
#include "core/suggest/findings.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"
#include "core/text/wording.h"
#include "core/verify/mender.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

using namespace verify;

/// Rounding errors add up through a model, to well below this many of its type's steps.
double toleranceFor(double epsilon)
{
    return std::clamp(8 * epsilon, 1e-4, 0.06);
}

/// The model's keys that would be left without values. One that is tied to a key which loads has them.
std::vector<std::string> unloadedKeys(const Plan& plan)
{
    std::set<const Recipe*> loaded;
    for (const Target& target : plan.targets) {
        loaded.insert(target.status == Status::Matched ? target.expected.get() : nullptr);
    }
    std::vector<std::string> keys;
    for (const Target& target : plan.targets) {
        if (isProblem(target.status) && (target.status != Status::Missing || !loaded.contains(target.expected.get()))) {
            keys.push_back(target.key);
        }
    }
    return foldedNames(keys);
}

std::vector<std::string> leftOverKeys(const Plan& plan)
{
    std::vector<std::string> keys;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (plan.sources[source].status == Status::Unexpected) {
            keys.push_back(plan.sourceKey(source));
        }
    }
    return foldedNames(keys);
}

std::string traitOf(const Json& traits, const std::string& module)
{
    return member(traits, module).is_string() ? member(traits, module).get<std::string>() : "";
}

/// Those in which no key counts for much. A bias alone may well cancel out.
std::set<std::string> faintModulesIn(const Json& usage)
{
    std::set<std::string> faint;
    std::set<std::string> others;
    for (const auto& [key, use] : usage.items()) {
        (use == "faint" ? faint : others).emplace(parentPath(key));
    }
    std::erase_if(faint, [&others](const std::string& module) { return others.contains(module); });
    return faint;
}

bool isShownByRun(const Plan& plan, const Target& target, const Json& use, const Trace& trace)
{
    if (use == "faint") {
        const auto agrees = [&trace](std::string_view module) {
            const Sighting* end = trace.find(module, false);
            return end && end->difference <= trace.tolerance;
        };
        const std::string module(parentPath(target.key));
        const bool couldHoldAnything = trace.faintModules.contains(module) && !trace.find(module, false);
        return agrees(module) || (agrees(parentPath(module)) && !couldHoldAnything);
    }
    // The rows that were read speak for the others, unless a rule may have treated them differently.
    return use == "whole" || (use == "partly" && std::ranges::none_of(target.rules, [&plan](size_t rule) {
                                  return changesTensors(plan.rules[rule]);
                              }));
}

class Verifier {
public:
    explicit Verifier(const VerifyRequest& request) : m_request(request) {}

    Verification run()
    {
        requireBuildable(m_request.source);
        requireBuildable(m_request.model);
        runSource();
        say("Building the model");
        LiveModel model(m_request.model, m_request, m_scratch);
        Plan plan = planFor(model.spec());
        model.ask({{"step", "prepare"}, {"inputs", m_request.modelInputs}, {"path", recordPath()}});
        m_result.tolerance = toleranceFor(std::max(m_sourceEpsilon, model.epsilon()));
        Mender mender(model, m_sourcePlan, m_result.tolerance);
        say("Running the model");
        Trace trace = mender.run(plan);
        model.ask({{"step", "check_ties"}}, "load the weights");
        settle(mender, plan, trace, model);
        Json usage;
        if (!m_result.fault) {
            say("Looking for tensors that the run did not use");
            mender.load(plan); // a search that found nothing leaves its last try behind
            usage = model.ask({{"step", "usage"}, {"tolerance", m_result.tolerance}});
            mender.setFaintModules(trace.faintModules = faintModulesIn(usage));
            settle(mender, plan, trace, model);
        }
        if (trace.isCoarse()) {
            m_result.notes.emplace_back("A model runs in 16 bits, whose rounding can hide a slight fault; build both "
                                        "in float32 for a closer proof");
        }
        m_result.runs = mender.runs();
        m_result.difference = *trace.difference;
        gatherLayers(trace);
        m_result.plan = std::move(plan);
        if (!m_result.fault) {
            mender.load(m_result.plan);
            model.ask({{"step", "check_ties"}}, "load the weights");
            prove(usage, trace);
        }
        return std::move(m_result);
    }

private:
    void say(const std::string& doing) const
    {
        if (m_request.progress) {
            m_request.progress(doing);
        }
    }

    /// The first fault, and what mends it if anything does.
    std::optional<std::pair<Fault, std::optional<Mender::Mend>>> search(Mender& mender, const Plan& plan,
                                                                        const Trace& trace) const
    {
        const auto certain = trace.firstFault();
        for (const Fault& fault : certain ? std::vector{*certain} : trace.leaps()) {
            say("Searching " + (fault.module.empty() ? "the model" : fault.module));
            if (auto mend = mender.mend(plan, trace, fault); mend || certain) {
                return std::pair(fault, std::move(mend));
            }
        }
        return std::nullopt;
    }

    /// Mends one fault after another, until none is left or one stays.
    void settle(Mender& mender, Plan& plan, Trace& trace, const LiveModel& model)
    {
        while (auto found = search(mender, plan, trace)) {
            auto& [fault, mend] = *found;
            if (!mend || !m_request.fix) {
                describe(fault, plan, trace, mend ? mend->cause : "", model);
                return;
            }
            m_result.mends.push_back({fault.module, mend->cause});
            plan = std::move(mend->plan);
            trace = mender.run(plan);
        }
    }

    std::string recordPath() const { return m_scratch / "record.pt"; }

    /// The checkpoint as the source takes it: adapters merged, and with no guess about any name.
    Plan planIntoSource(const CheckpointPtr& checkpoint, const CheckpointPtr& spec) const
    {
        Plan plan = makePlan(checkpoint, spec, {});
        Rules merges = m_request.rules;
        std::erase_if(merges, [](const Rule& rule) {
            return !std::holds_alternative<MergeLoraRule>(rule.action) &&
                   !std::holds_alternative<DequantizeRule>(rule.action);
        });
        if (const Plan merged = makePlan(checkpoint, spec, merges);
            !merges.empty() && merged.keys.problems() <= plan.keys.problems()) {
            plan = merged;
        }
        const Diagnosis diagnosis = diagnose(plan, m_request.stop);
        const auto certain = std::ranges::find(diagnosis.findings, Confidence::Certain, &Finding::confidence);
        if (certain == diagnosis.findings.end()) {
            return plan;
        }
        return makePlan(checkpoint, spec,
                        diagnosis.allCertain ? diagnosis.allCertain->rules : certain->fixes[0].appliedTo(plan.rules));
    }

    bool isSourcesOwnFolder() const
    {
        std::error_code ignored;
        return std::filesystem::is_directory(m_request.source.target, ignored) &&
               std::filesystem::equivalent(m_request.source.target, m_request.checkpoint->path(), ignored);
    }

    /// Its process has ended before the model's starts, so only one of the two is ever in memory.
    void runSource()
    {
        say("Building the source");
        LiveModel source(m_request.source, m_request, m_scratch);
        m_sourcePlan = planIntoSource(m_request.checkpoint, source.spec());
        const std::vector<std::string> unloaded = unloadedKeys(m_sourcePlan);
        const std::vector<std::string> leftOver = leftOverKeys(m_sourcePlan);
        m_result.hasRandomWeights =
            (!unloaded.empty() || !leftOver.empty()) && !trimmed(m_request.source.arguments).empty();
        if (m_result.hasRandomWeights) {
            const std::string path = m_scratch / "random.pt";
            source.ask({{"step", "randomise"}, {"path", path}});
            m_sourcePlan = makePlan(withKeysOfCheckpoint(openCheckpoint(path)), source.spec(), {});
        } else if (!unloaded.empty() && isSourcesOwnFolder() &&
                   source.ask({{"step", "load_pretrained"}, {"folder", m_request.source.target}}, "load the weights") ==
                       true) {
            // These rules only say which modules to compare.
            const Plan plain = makePlan(m_request.checkpoint, source.spec(), {});
            m_sourcePlan = makePlan(plain.checkpoint, plain.model, guessRules(plain).rules);
        } else if (!unloaded.empty() || !leftOver.empty()) {
            throw Error(
                ErrorKind::Refused, m_request.checkpoint->path(),
                unloaded.empty()
                    ? fmt::format("it does not load into the source, which has no key for {}", listSome(leftOver))
                    : fmt::format("it does not load into the source, which would get no values for {}",
                                  listSome(unloaded)),
                "Name the model that it was saved from, or drop what only training needed with an export first");
        } else {
            std::vector<NamedTensor> tensors;
            for (const Target& target : m_sourcePlan.targets) {
                if (target.status == Status::Matched) {
                    tensors.push_back({target.key, target.tensor});
                }
            }
            source.load(tensors);
            source.ask({{"step", "check_ties"}}, "load the weights");
            noteRulesOfSource();
        }
        say("Running the source");
        source.ask({{"step", "record"}, {"inputs", m_request.inputs}, {"path", recordPath()}}, "run the source");
        m_sourceEpsilon = source.epsilon();
        m_sourceTraits = source.traits();
    }

    /// Less the tied names that the real checkpoint lacks, since the rules were written for that.
    CheckpointPtr withKeysOfCheckpoint(const CheckpointPtr& random) const
    {
        auto contents =
            std::make_shared<Contents>(Contents{.path = random->path(), .tree = dictNode(), .weightsRoot = ""});
        std::set<const Recipe*> seen;
        for (const auto& [key, tensor] : random->weights()) {
            if (seen.insert(tensor.get()).second ||
                std::ranges::count(m_request.checkpoint->weights(), key, &NamedTensor::key) > 0) {
                contents->tree.children.push_back(tensorNode(key, tensor));
            }
        }
        return std::make_shared<Checkpoint>(std::move(contents), std::nullopt);
    }

    void noteRulesOfSource()
    {
        std::vector<std::string> renames;
        for (const Rule& rule : m_sourcePlan.rules) {
            if (const auto* map = std::get_if<MapRule>(&rule.action); !map || !map->copy) {
                renames.push_back(fmt::format("{} {}", kindName(rule), ckptscope::describe(rule)));
            }
        }
        if (!renames.empty()) {
            m_result.notes.push_back(
                "To load into the source, the checkpoint needed these rules, which the run cannot prove: " +
                listSome(renames));
        }
    }

    Plan planFor(const CheckpointPtr& spec) const
    {
        Plan plan = makePlan(m_sourcePlan.checkpoint, spec, m_request.rules);
        if (m_request.fix && plan.rules.empty()) {
            plan = makePlan(plan.checkpoint, spec, guessRules(plan).rules);
        }
        refuseBrokenPlan(plan);
        refuseStrandedFactors(plan);
        if (const std::vector<std::string> unloaded = unloadedKeys(plan); !unloaded.empty()) {
            throw Error(
                ErrorKind::Refused, m_request.checkpoint->path(),
                fmt::format("with these rules it does not load into the model, which would get no values for {}",
                            listSome(unloaded)),
                "Add rules for those keys first; suggestions find most");
        }
        return plan;
    }

    void describe(const Fault& fault, const Plan& plan, const Trace& trace, const std::string& mendedBy,
                  const LiveModel& model)
    {
        Verification::Fault& result = m_result.fault.emplace(Verification::Fault{
            fault.module, fault.sighting.difference, targetsBefore(plan, trace, fault, fault.module)});
        std::set<size_t> rules;
        std::ranges::for_each(result.targets, [&](size_t target) {
            rules.insert(plan.targets[target].rules.begin(), plan.targets[target].rules.end());
        });
        result.rules.assign(rules.begin(), rules.end());
        result.canBeMended = !mendedBy.empty();
        const std::set<std::string> partners = pairModules(m_sourcePlan, plan)[fault.module];
        result.cause = result.canBeMended ? "The cause is " + mendedBy
                                          : "No other layout of these tensors helps, so the two probably compute "
                                            "different things here, as with another activation, epsilon or rotary base";
        if (!result.canBeMended && !partners.empty()) {
            result.cause +=
                fmt::format(". The source has {}; the model has {}", traitOf(m_sourceTraits, *partners.begin()),
                            traitOf(model.traits(), fault.module));
        }
    }

    /// The layers, and the modules outside them.
    void gatherLayers(const Trace& trace)
    {
        for (const Sighting& each : trace.sightings) {
            const auto holdsIt = [&each](const Sighting& other) {
                return !other.isInput && other.module != each.module && isWithin(each.module, other.module) &&
                       parseNatural(lastSegment(other.module));
            };
            const auto liesInIt = [&each](const Sighting& other) {
                return other.module != each.module && isWithin(other.module, each.module);
            };
            if (!each.isInput && !each.isRearranged && std::ranges::none_of(trace.sightings, holdsIt) &&
                (parseNatural(lastSegment(each.module)) || std::ranges::none_of(trace.sightings, liesInIt))) {
                m_result.layers.push_back({each.module, each.difference});
            }
        }
    }

    void prove(const Json& usage, const Trace& trace)
    {
        Plan& plan = m_result.plan;
        KeyChecks checks;
        for (const Target& target : plan.targets) {
            const bool isProven =
                target.status == Status::Matched && isShownByRun(plan, target, member(usage, target.key), trace);
            if (!isProven && target.status != Status::Missing) {
                m_result.unproven.push_back(checks.size());
            }
            checks.push_back({isProven ? Support::Exact : Support::NameOnly});
            for (const size_t rule : isProven ? target.rules : std::vector<size_t>()) {
                std::string& note = plan.rules[rule].note;
                note = note.starts_with(uncertainMark) ? "" : note;
            }
        }
        m_result.proof = proofOf(plan, checks, ProofKind::Outputs);
    }

    const VerifyRequest& m_request;
    TemporaryFolder m_scratch;
    Plan m_sourcePlan;
    double m_sourceEpsilon = 0;
    Json m_sourceTraits;
    Verification m_result;
};

} // namespace

std::vector<std::string> Verification::lines() const
{
    const auto namesOf = [this](const std::vector<size_t>& targets) {
        std::vector<std::string> keys;
        std::ranges::transform(targets, std::back_inserter(keys),
                               [this](size_t target) { return plan.targets[target].key; });
        return listSome(foldedNames(keys), 8);
    };
    const auto placeOf = [](const std::string& module) { return module.empty() ? "the model's own forward" : module; };
    std::vector<std::string> lines;
    for (const Mend& mend : mends) {
        lines.push_back(fmt::format("Mended in {}: {}.", placeOf(mend.module), mend.cause));
    }
    std::ranges::transform(notes, std::back_inserter(lines), [](const std::string& note) { return note + "."; });
    if (!unproven.empty()) {
        lines.push_back(fmt::format("Not proven, because the outputs that could be compared do not depend on all their "
                                    "values, or they are the model's own: {}.",
                                    namesOf(unproven)));
    }
    if (hasRandomWeights) {
        lines.emplace_back(
            "The models were built with random weights, so this is about the rules and not about the file.");
    }
    if (!fault) {
        lines.push_back(fmt::format("The outputs agree: they differ by {:.1e} of their spread, and {:.1e} is allowed.",
                                    difference, tolerance));
        return lines;
    }
    lines.push_back(fmt::format(
        "The models first differ in {}, by {:.1e} of the values' spread, {}. Their outputs differ by {:.1e}.",
        placeOf(fault->module), fault->difference,
        fault->difference > tolerance ? fmt::format("and {:.1e} is allowed", tolerance)
                                      : "which is far more than before it",
        difference));
    if (!fault->targets.empty()) {
        lines.push_back("  keys: " + namesOf(fault->targets));
    }
    for (const size_t rule : fault->rules) {
        lines.push_back(
            fmt::format("  rule {}: {} {}", rule + 1, kindName(plan.rules[rule]), describe(plan.rules[rule])));
    }
    lines.push_back(fault->cause + ".");
    return lines;
}

Verification verifyPort(const VerifyRequest& request)
{
    return Verifier(request).run();
}

} // namespace ckptscope
