#include "app/cli/commands.h"
#include "app/cli/progress_line.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/io/platform/atomic_output.h"
#include "core/learn/lesson_text.h"
#include "core/learn/proof.h"
#include "core/remap/decided_rules.h"
#include "core/remap/rule_json.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <utility>

namespace ckptscope::cli {
namespace {

Json lessonJson(const Lesson& lesson, bool thorough)
{
    const Plan& plan = lesson.plan;
    Json json{{"from", headingJson(*plan.checkpoint)},
              {"to", headingJson(*plan.model)},
              {"related", lesson.isRelated},
              {"thorough", thorough}};
    for (const Support support : allSupports) {
        json["counts"][std::string(idOf(support))] = lesson.count(support);
    }
    Json rules = Json::array();
    std::ranges::transform(plan.rules, std::back_inserter(rules), [](const Rule& rule) { return ruleJson(rule); });
    Json keys = Json::array();
    for (size_t index = 0; index < lesson.checks.size(); ++index) {
        const KeyCheck& check = lesson.checks[index];
        keys.push_back({{"key", plan.targets[index].key},
                        {"support", idOf(check.support)},
                        {"sources", plan.sourceKeys(plan.targets[index])},
                        {"distance", check.distance ? Json(*check.distance) : Json()},
                        {"why", check.why}});
    }
    Json unused = Json::array();
    Json dropped = Json::array();
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (plan.sources[source].targets.empty()) {
            (plan.sources[source].dropped ? dropped : unused).push_back(plan.sourceKey(source));
        }
    }
    json.update({{"rules", rules}, {"keys", keys}, {"unused", unused}, {"dropped", dropped}});
    return json;
}

void printLesson(const Lesson& lesson, bool thorough)
{
    printHeading("from ", *lesson.plan.checkpoint, "--root");
    printHeading("to ", *lesson.plan.model, "--model-root");
    printLine();
    if (lesson.isRelated) {
        std::vector<std::vector<std::string>> rows;
        for (const Rule& rule : lesson.plan.rules) {
            rows.push_back({"  " + std::string(kindName(rule)), describe(rule)});
        }
        printLine(!rows.empty() ? "Rules:" : lesson.explainsAll() ? "No rule is needed." : "No rule was found.");
        printTable(std::exchange(rows, {}));
        for (const CheckedKeys& line : checkedKeysOf(lesson)) {
            rows.push_back({"  " + std::string(labelOf(line.support)), line.keys, line.detail});
        }
        for (const std::string& keys : unusedKeysOf(lesson)) {
            rows.push_back({"  unused", keys, "no rule takes this key of the first file"});
        }
        printLine();
        printLine(thorough ? "Keys, by all their values:" : "Keys, by samples of their values:");
        printTable(rows);
        printLine();
    }
    printLine(outcomeOf(lesson), lesson.explainsAll() ? Status::Matched : Status::Missing);
}

} // namespace

int runLearn(const LearnArguments& arguments)
{
    const auto loaded = arguments.inputs.load();
    if (arguments.output) {
        const std::vector<std::string>& files = arguments.inputs.rules.files;
        refuseOverwritingInput(*arguments.output, inputsOf(loaded.plan, {.otherInputs = {files.begin(), files.end()}}));
        requireFree(*arguments.output, arguments.force);
    }
    const Lesson lesson = learnRules(loaded.plan, {arguments.thorough, ProgressLine().work()});
    DecidedRules file{lesson.plan.rules, loaded.decisions};
    const bool writesRules =
        arguments.output && (lesson.explainsAll() || lesson.plan.rules.size() > loaded.plan.rules.size());
    if (writesRules) {
        file.decisions = withProof(std::move(file.decisions), proofOf(lesson.plan, lesson.checks));
        writeFileAtomically(*arguments.output, decidedRulesText(file, folderOf(*arguments.output)), arguments.force);
    }
    if (!printReport(arguments.json, [&] { return lessonJson(lesson, arguments.thorough); })) {
        printLesson(lesson, arguments.thorough);
    }
    if (writesRules) {
        printRemark(fmt::format("Wrote {}: {}", *arguments.output, counted(std::ssize(file.rules), "rule")));
    }
    return lesson.explainsAll() ? exitDone : exitFoundSomething;
}

} // namespace ckptscope::cli
