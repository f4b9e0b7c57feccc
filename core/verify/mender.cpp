#include "core/verify/mender.h"

#include "core/io/error.h"
#include "core/learn/proof.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace ckptscope::verify {
namespace {

/// The layer that a module is in, or else the whole model.
std::string_view layerOf(std::string_view module)
{
    std::string_view layer;
    for (std::string_view scope = module; !scope.empty(); scope = parentPath(scope)) {
        layer = parseNatural(lastSegment(scope)) && scope != module ? scope : layer;
    }
    return layer.empty() && parseNatural(lastSegment(module)) ? parentPath(module) : layer;
}

/// How far the models agree, and for a whole run how closely. More is better.
using Progress = std::pair<size_t, double>;

Progress progressOf(const Trace& trace)
{
    const auto fault = trace.firstFault();
    return fault ? Progress(fault->place, 0) : Progress(SIZE_MAX, -*trace.difference);
}

} // namespace

std::vector<size_t> targetsBefore(const Plan& plan, const Trace& trace, const Fault& fault, std::string_view scope)
{
    std::map<std::string_view, size_t> starts;
    for (size_t place = 0; place < trace.sightings.size(); ++place) {
        starts.emplace(trace.sightings[place].module, place);
    }
    // A key whose module is not on record counts from the start of the module around it.
    const auto startOf = [&](size_t target) {
        std::string_view module = parentPath(plan.targets[target].key);
        for (; !module.empty() && !starts.contains(module); module = parentPath(module)) {
        }
        return module.empty() ? 0 : starts[module];
    };
    std::vector<size_t> targets;
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        if (target.status == Status::Matched && isFloat(target.tensor->dtype()) && isWithin(target.key, scope) &&
            startOf(index) + (fault.sighting.isInput ? 1 : 0) <= fault.place) {
            targets.push_back(index);
        }
    }
    std::ranges::stable_sort(targets, {}, startOf);
    constexpr size_t mostTargets = 16; // the cause lies shortly before the fault
    targets.erase(targets.begin(), targets.end() - static_cast<ptrdiff_t>(std::min(targets.size(), mostTargets)));
    return targets;
}

void Mender::load(const Plan& plan, std::string_view scope)
{
    std::vector<uint32_t> effects;
    std::ranges::transform(plan.rules, std::back_inserter(effects), effectCrcOf);
    std::vector<NamedTensor> changed;
    for (const Target& target : plan.targets) {
        std::string making = fmt::format("{}:", fmt::join(target.sources, " "));
        std::ranges::for_each(target.rules, [&](size_t rule) { making += fmt::format(" {}", effects[rule]); });
        if (target.status == Status::Matched && isWithin(target.key, scope) &&
            std::exchange(m_loaded[target.key], making) != making) {
            changed.push_back({target.key, target.tensor});
        }
    }
    m_model.load(changed);
}

Trace Mender::compare(const Plan& plan, const Sighting* until)
{
    ++m_runs;
    const ModulePairs all = pairModules(m_source, plan);
    Json pairs = Json::object();
    for (const auto& [module, partners] : all) {
        if (!until || module == until->module) {
            appendMember(pairs, module, partners);
        }
    }
    const bool stops = until && !until->module.empty();
    return {m_model.ask({{"step", "compare"},
                         {"pairs", pairs},
                         {"tolerance", m_tolerance},
                         {"until", stops ? Json::array({until->module, until->isInput ? "in" : "out"}) : Json()}}),
            m_tolerance};
}

Trace Mender::run(const Plan& plan)
{
    load(plan);
    Trace trace = compare(plan, nullptr);
    trace.faintModules = m_faintModules;
    return trace;
}

bool Mender::mends(const Plan& plan, const Alternative& alternative, const Fault& fault, std::string_view scope)
{
    Plan tried;
    try {
        tried = makePlan(plan.checkpoint, plan.model, alternative.appliedTo(plan, false));
    } catch (const Error&) { // no pattern spells some keys
        return false;
    }
    if (tried.keys[Status::Matched] != plan.keys[Status::Matched]) {
        return false;
    }
    load(tried, scope);
    const Trace trace = compare(tried, &fault.sighting);
    const Sighting* sighting = trace.find(fault.sighting.module, fault.sighting.isInput);
    const double difference = sighting ? sighting->difference : trace.difference.value_or(fault.sighting.difference);
    return difference <= std::min(m_tolerance, fault.sighting.difference / 4);
}

std::optional<Mender::Mend> Mender::mend(const Plan& plan, const Trace& trace, const Fault& fault)
{
    const std::string_view layer = layerOf(fault.sighting.module);
    const std::string_view scope = isWithin(fault.module, layer) ? layer : std::string_view();
    std::vector<size_t> rivals;
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        if (target.status == Status::Matched && isWithin(target.key, layer) &&
            (!layer.empty() || layerOf(parentPath(target.key)).empty())) {
            rivals.push_back(index);
        }
    }
    std::vector<Alternative> alternatives =
        alternativesFor(plan, targetsBefore(plan, trace, fault, fault.module), rivals);
    if (fault.sighting.isInput) { // a module that has another's weights is held against that other's input
        std::ranges::move(swapsOf(plan, fault.sighting.module, rivals), std::back_inserter(alternatives));
    }
    // Two mistakes may lie between one sighting and the next, such as a grouping and a rotary layout.
    constexpr size_t mostTries = 600;
    const size_t singles = alternatives.size();
    for (size_t first = 0; first < singles; ++first) {
        for (size_t second = first + 1; second < singles && alternatives.size() < mostTries; ++second) {
            if (alternatives[first].cause != alternatives[second].cause) {
                alternatives.push_back(alternatives[first].then(alternatives[second]));
            }
        }
    }
    const auto found =
        std::ranges::find_if(alternatives, [&](const Alternative& each) { return mends(plan, each, fault, scope); });
    if (found == alternatives.end()) {
        return std::nullopt;
    }
    Plan everywhere = makePlan(plan.checkpoint, plan.model, found->appliedTo(plan, true));
    Plan here = makePlan(plan.checkpoint, plan.model, found->appliedTo(plan, false));
    const Progress general =
        everywhere.keys[Status::Matched] == plan.keys[Status::Matched] ? progressOf(run(everywhere)) : Progress();
    const Progress local = general.first == SIZE_MAX && !trace.isCoarse() ? Progress() : progressOf(run(here));
    if (std::max(general, local) <= progressOf(trace)) {
        return std::nullopt;
    }
    return Mend{found->cause, std::move(general >= local ? everywhere : here)};
}

} // namespace ckptscope::verify
