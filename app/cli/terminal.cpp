#include "app/cli/terminal.h"

#include "app/cli/for_program.h"
#include "app/cli/remedies.h"
#include "core/io/error.h"
#include "core/io/platform/system.h"
#include "core/remap/quantization.h"
#include "core/remap/report.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

namespace ckptscope::cli {
namespace {

int colourOf(Status status)
{
    switch (status) {
    case Status::Matched: return 32;
    case Status::Unexpected: return 33;
    case Status::ShapeMismatch: return 35;
    case Status::Excluded: return 2;
    default: return 31;
    }
}

size_t widthOf(std::string_view text)
{
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// Why standard output first failed. Later calls may change errno before the command ends.
int outputError = 0;

void noteOutcome(bool succeeded)
{
    outputError = succeeded || outputError != 0 ? outputError : errno;
}

void printToStderr(std::string_view label, std::string_view text)
{
    noteOutcome(std::fflush(stdout) == 0);
    std::fputs(fmt::format("{}{}\n", label, printable(text)).c_str(), stderr);
}

} // namespace

// Not fmt::print, which writes into the C library's buffer, and past its end once a flush has failed.
void printVerbatim(std::string_view text)
{
    noteOutcome(std::fwrite(text.data(), 1, text.size(), stdout) == text.size());
}

void requireOutputWritten()
{
    noteOutcome(std::fflush(stdout) == 0 && std::ferror(stdout) == 0);
    if (std::ferror(stdout) != 0) {
        throw systemError("standard output", "write it", outputError);
    }
    if (std::ferror(stderr) != 0) {
        throw Error(ErrorKind::Io, "standard error", "it could not be written, so a warning was lost");
    }
}

void printLine(std::string_view text)
{
    printVerbatim(printable(text) + "\n");
}

void printLine(std::string_view text, Status status)
{
    if (isTerminal(stdout) && std::getenv("NO_COLOR") == nullptr) {
        printVerbatim(fmt::format("\x1b[{}m{}\x1b[0m\n", colourOf(status), printable(text)));
    } else {
        printLine(text);
    }
}

void printJson(const Json& json, int depth)
{
    printVerbatim(formatJson(json, depth));
}

bool printReport(bool asJson, const std::function<Json()>& report, const LongList& list)
{
    if (isForProgram()) {
        tellProgram("report", report(), list);
    } else if (asJson) {
        streamJson(report(), 2, list, printVerbatim);
    }
    return asJson;
}

void printRemark(std::string_view text)
{
    printToStderr({}, text);
}

void printWarning(std::string_view text)
{
    isForProgram() ? tellProgram("warning", printable(text)) : printToStderr("warning: ", text);
}

void printError(std::string_view text)
{
    printToStderr("ckptscope: ", text);
}

void printTable(const std::vector<std::vector<std::string>>& rows, std::initializer_list<size_t> rightAligned)
{
    constexpr size_t widest = 80; // one long cell should not push all the others aside
    std::vector<size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column < row.size(); ++column) {
            const size_t width = widthOf(printable(row[column]));
            widths[column] = std::max(widths[column], width <= widest ? width : 0);
        }
    }
    for (const auto& row : rows) {
        std::string line;
        for (size_t column = 0; column < row.size(); ++column) {
            const std::string cell = printable(row[column]);
            const std::string padding(widths[column] - std::min(widths[column], widthOf(cell)), ' ');
            line += std::ranges::count(rightAligned, column) > 0 ? padding + cell : cell + padding;
            line += "  ";
        }
        printLine(line.erase(line.find_last_not_of(' ') + 1));
    }
}

void printHeading(std::string_view role, const Checkpoint& all, std::string_view rootFlag)
{
    const Checkpoint& checkpoint = all.base();
    printLine(fmt::format("{}{}: {}", role, checkpoint.path(), summaryOf(checkpoint)));
    if (const StepSelection& steps = checkpoint.contents().steps; !steps.all.empty()) {
        printLine(fmt::format("  step: {}, because {}", steps.chosen, steps.reason));
    }
    if (checkpoint.contents().hasOnlySoundCopies) {
        printLine(fmt::format("  Some master weights cannot be used. {}.", withFlags(Remedy::TakeCopies, {})));
    }
    std::vector<std::string> others;
    for (const RootCandidate& candidate : checkpoint.rootCandidates()) {
        if (candidate.path != checkpoint.root()) {
            others.push_back(fmt::format("{} ({})", rootName(candidate.path), counted(candidate.tensors, "tensor")));
        }
    }
    if (!checkpoint.root().empty() || !others.empty()) {
        printLine(fmt::format("  root: {}{}", checkpoint.root().empty() ? "the top level" : checkpoint.root(),
                              others.empty() ? "" : fmt::format("; {} also takes {}", rootFlag, listSome(others, 8))));
    }
    for (const AddedSource& added : all.added()) {
        const std::string& step = added.checkpoint->contents().steps.chosen;
        printLine(fmt::format("source {} {}{}: {}", added.scope, added.checkpoint->path(),
                              step.empty() ? "" : ", step " + step, summaryOf(*added.checkpoint)));
    }
}

Json headingJson(const Checkpoint& all)
{
    const Checkpoint& checkpoint = all.base();
    Json roots = Json::array();
    for (const auto& [path, tensors, parameters] : checkpoint.rootCandidates()) {
        roots.push_back({{"path", path}, {"tensors", tensors}, {"parameters", parameters}});
    }
    const StepSelection& selection = checkpoint.contents().steps;
    Json steps = Json::array();
    for (const Step& step : selection.all) {
        steps.push_back({{"name", step.name}, {"number", step.number ? Json(*step.number) : Json()}});
    }
    const auto quantization = quantizationOf(checkpoint);
    Json json{{"path", checkpoint.path()},
              {"format", checkpoint.contents().format},
              {"step", steps.empty() ? Json() : Json(selection.chosen)},
              {"step_reason", steps.empty() ? Json() : Json(selection.reason)},
              {"steps", steps},
              {"root", checkpoint.root()},
              {"roots", std::move(roots)},
              {"parameters", quantization ? quantization->parameters : checkpoint.parameters()},
              {"warnings", checkpoint.warnings()}};
    if (quantization) {
        json["quantization"] = {{"schemes", quantization->schemes},
                                {"weights", quantization->weights},
                                {"undecoded", quantization->undecoded},
                                {"stored_values", checkpoint.parameters()}};
    }
    for (const AddedSource& added : all.added()) {
        json["sources"][added.scope] = headingJson(*added.checkpoint);
    }
    return json;
}

} // namespace ckptscope::cli
