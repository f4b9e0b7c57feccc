#include "app/cli/commands.h"
#include "app/cli/progress_line.h"
#include "app/cli/terminal.h"
#include "core/io/error.h"
#include "core/remap/report.h"
#include "core/text/wording.h"
#include "core/values/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ckptscope::cli {
namespace {

constexpr size_t mostRows = 40;

/// JSON has no NaN and no infinity.
Json numberJson(double value)
{
    return std::isfinite(value) ? Json(value) : Json();
}

void addMeasures(Json& json, const Change& change)
{
    json.update({{"identical", change.isIdentical()},
                 {"within_tolerance", change.beyondTolerance == 0},
                 {"elements", change.count},
                 {"differing", change.differing},
                 {"beyond_tolerance", change.beyondTolerance},
                 {"non_finite", change.nonFinite},
                 {"max_abs", numberJson(change.largest())},
                 {"relative", numberJson(change.relative())},
                 {"cosine", numberJson(change.cosine())}});
}

Json compareJson(const Plan& plan, const std::vector<TensorChange>& changes, bool areSame)
{
    Json keys = Json::array();
    for (const auto& [index, change, failure] : changes) {
        const Target& target = plan.targets[index];
        Json& json = keys.emplace_back(Json{{"key", target.key}, {"sources", plan.sourceKeys(target)}});
        failure.empty() ? addMeasures(json, change) : json.update({{"failure", failure}});
    }
    Json layers = Json::array();
    for (const LayerChange& layer : changesByLayer(plan, changes)) {
        addMeasures(layers.emplace_back(Json{{"layer", layer.name}, {"not_compared", layer.notCompared}}),
                    layer.change);
    }
    Json others = Json::array();
    for (const KeyGroup& group : groupDifferences(plan)) {
        for (const size_t member : group.members) {
            others.push_back({{"key", group.inModel ? plan.targets[member].key : plan.sourceKey(member)},
                              {"status", namesOf(group.status).id}});
        }
    }
    const ChangeTally tally(changes);
    return {{"checkpoint", headingJson(*plan.checkpoint)},
            {"other", headingJson(*plan.model)},
            {"same", areSame},
            {"counts",
             {{"identical", tally.identical},
              {"within_tolerance", tally.withinTolerance},
              {"different", tally.different},
              {"failed", tally.failed}}},
            {"keys", std::move(keys)},
            {"layers", std::move(layers)},
            {"not_compared", std::move(others)},
            {"notes", notesOn(plan)}};
}

void printTensors(const Plan& plan, std::vector<TensorChange> changes, bool all)
{
    std::erase_if(changes, [all](const TensorChange& each) {
        return !all && each.failure.empty() && each.change.beyondTolerance == 0;
    });
    std::vector<std::vector<std::string>> rows{{"", "key", "differing", "largest", "relative", "cosine", ""}};
    for (const auto& [target, change, failure] :
         std::span(changes).first(all ? changes.size() : std::min(changes.size(), mostRows))) {
        const std::string& key = plan.targets[target].key;
        if (!failure.empty()) {
            rows.push_back({"?", key, "", "", "", "", failure});
            continue;
        }
        rows.push_back(
            {std::string(change.symbol()), key,
             shareText(static_cast<double>(change.differing) / static_cast<double>(std::max<int64_t>(change.count, 1))),
             change.text(change.largest()), change.text(change.relative()), cosineText(change.cosine()),
             change.nonFiniteText("checkpoint", "other file")});
    }
    if (!changes.empty()) {
        printLine();
        printTable(rows, {2, 3, 4, 5});
    }
    if (changes.size() >= rows.size()) {
        printLine(fmt::format("   and {} more, which --all lists", changes.size() + 1 - rows.size()));
    }
}

void printLayers(const std::vector<LayerChange>& layers)
{
    constexpr double barLength = 30;
    double most = 0;
    for (const LayerChange& layer : layers) {
        most = std::isfinite(layer.change.relative()) ? std::max(most, layer.change.relative()) : most;
    }
    std::vector<std::vector<std::string>> rows;
    for (const LayerChange& layer : layers) {
        const Change& change = layer.change;
        const double share = change.isIdentical() ? 0 : change.relative() < most ? change.relative() / most : 1;
        rows.push_back(
            {"  " + layer.name, layer.text(), std::string(static_cast<size_t>(std::ceil(share * barLength)), '#')});
    }
    printLine();
    printLine("Relative change by layer:");
    printTable(rows);
}

void printComparison(const Plan& plan, const std::vector<TensorChange>& changes, bool all, bool areSame)
{
    const ChangeTally tally(changes);
    printHeading("checkpoint ", *plan.checkpoint, "--root");
    printHeading("other ", *plan.model, "--model-root");
    printTensors(plan, changes, all);
    if (const auto layers = changesByLayer(plan, changes); tally.different > 0 && layers.size() > 1) {
        printLayers(layers);
    }
    printLine();
    for (const std::string& note : notesOn(plan)) {
        printLine("note: " + note);
    }
    if (const std::string rest = notComparedText(plan); !rest.empty()) {
        printLine(rest + "; `ckptscope diff` names them.");
    }
    if (areSame && !plan.rules.empty()) {
        printLine("If the other file was made with these rules, this cannot prove them right; `ckptscope verify` can.");
    }
    printLine(fmt::format("Compared the values of {}: {}.", counted(std::ssize(changes), "tensor"), tally.text()),
              areSame ? Status::Matched : Status::Missing);
}

double urgencyOf(const Change& change, ChangeOrder order)
{
    const double value = order == ChangeOrder::Largest    ? change.largest()
                         : order == ChangeOrder::Relative ? change.relative()
                                                          : -change.cosine();
    return std::isnan(value) ? INFINITY : value;
}

} // namespace

int runCompare(const CompareArguments& arguments)
{
    for (const double tolerance : {arguments.tolerance.absolute, arguments.tolerance.relative}) {
        if (!std::isfinite(tolerance) || tolerance < 0) {
            throw Error(ErrorKind::BadArgument, {}, "--atol and --rtol take a number that is 0 or more");
        }
    }
    const Plan& plan = arguments.inputs.load().plan;
    std::vector<TensorChange> changes = compareValues(plan, arguments.tolerance, ProgressLine().work());
    if (arguments.order != ChangeOrder::Model) {
        std::ranges::stable_sort(changes, std::greater(), [&](const TensorChange& each) {
            return std::pair(!isCounter(plan.targets[each.target]), urgencyOf(each.change, arguments.order));
        });
    }
    const ChangeTally tally(changes);
    const bool areSame = tally.different + tally.failed == 0 && !plan.hasProblems() && !changes.empty();
    if (arguments.json) {
        printJson(compareJson(plan, changes, areSame), 2);
    } else {
        printComparison(plan, changes, arguments.all, areSame);
    }
    return areSame ? exitDone : exitFoundSomething;
}

} // namespace ckptscope::cli
