#include "app/cli/commands.h"
#include "app/cli/progress_line.h"
#include "app/cli/remedies.h"
#include "app/cli/terminal.h"
#include "core/text/wording.h"
#include "core/values/health.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

constexpr size_t mostLines = 60;

Json healthJson(const Checkpoint* checkpoint, const Health& health)
{
    Json problems = Json::array();
    Json notes = Json::array();
    for (const HealthEntry& entry : health.entries) {
        (entry.isProblem ? problems : notes)
            .push_back({{"kind", idOf(entry.kind)},
                        {"file", entry.file.empty() ? Json() : Json(entry.file)},
                        {"keys", entry.keys},
                        {"text", entry.text}});
    }
    return {{"checkpoint", checkpoint ? headingJson(*checkpoint) : Json()},
            {"ok", problems.empty()},
            {"checked",
             {{"files", health.files},
              {"checksums", health.checksums},
              {"tensors", health.tensors},
              {"masters", health.masters}}},
            {"problems", std::move(problems)},
            {"notes", std::move(notes)}};
}

void printHealth(const Checkpoint* checkpoint, const Health& health)
{
    if (checkpoint) {
        printHeading("", *checkpoint, "--root");
    }
    size_t problems = 0;
    for (const HealthEntry& entry : health.entries) {
        const std::string line = (entry.file.empty() ? "" : entry.file + ": ") + entry.text +
                                 (entry.keys.empty() ? "" : ": " + listSome(entry.keys, 8));
        if (!entry.isProblem) {
            printLine("note: " + line);
        } else if (++problems <= mostLines) {
            printLine("✗ " + line, Status::Missing);
        } else if (problems == mostLines + 1) {
            printLine(fmt::format("  and {} more, which --json lists", health.problems() - mostLines));
        }
    }
    printLine(fmt::format("{}. {}.", problems == 0 ? "No problems" : counted(health.problems(), "problem"),
                          checkpoint ? health.coverage() : "It does not open, so nothing more was read"),
              problems == 0 ? Status::Matched : Status::Missing);
}

} // namespace

int runCheck(const CheckArguments& arguments)
{
    CheckpointPtr checkpoint;
    std::optional<Health> health;
    try {
        checkpoint = arguments.checkpoint.open();
    } catch (const Error& error) {
        health = healthOfFailure({error.kind(), error.file(), error.cause(), error.remedies().text(withFlags)},
                                 arguments.checkpoint.path);
        if (!health) {
            throw;
        }
    }
    if (!health) {
        health = checkHealth(*checkpoint, ProgressLine().work());
    }
    if (arguments.json) {
        printJson(healthJson(checkpoint.get(), *health), 2);
    } else {
        printHealth(checkpoint.get(), *health);
    }
    return health->problems() > 0 ? exitFoundSomething : exitDone;
}

} // namespace ckptscope::cli
