#include "core/formats/spec/spec.h"

#include "app/cli/commands.h"
#include "app/cli/interruption.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

namespace fs = std::filesystem;

void describeCheckpoint(const SpecArguments& arguments)
{
    const CheckpointPtr checkpoint = arguments.checkpoint.open();
    if (checkpoint->weights().empty()) {
        throw Error(ErrorKind::Refused, checkpoint->path(), "it has no tensors to describe",
                    "`ckptscope ls --all` shows what it holds");
    }
    const std::string text = specText(*checkpoint);
    if (arguments.output) {
        const fs::path output = *arguments.output;
        refuseOverwritingInput(output, inputsOf(Plan{checkpoint}, {}));
        requireFree(output, arguments.force);
        writeFileAtomically(output, text, arguments.force);
        printHeading("", *checkpoint, "--root");
        printLine(fmt::format("Wrote {}: {}", output.string(), shortBytes(std::ssize(text))));
    } else {
        printVerbatim(text);
    }
    std::ranges::for_each(checkpoint->warnings(), printWarning);
}

void describeFromPython(const SpecArguments& arguments)
{
    if (!arguments.output) {
        throw Error(ErrorKind::BadArgument, {}, "--python needs a file to write",
                    arguments.python.withValues ? "Add -o model.pt" : "Add -o model.json");
    }
    const fs::path output = *arguments.output;
    refuseOverwritingInput(output, inputsAtRisk(arguments.python, output));
    requireFree(output, arguments.force);
    try {
        const Interruption interruption;
        describePythonModel(arguments.python, output, arguments.force, interruption.token());
    } catch (const Cancelled&) {
        throw Error(ErrorKind::Refused, output, "Python was stopped, and nothing was written");
    } catch (const PythonFailure& failure) {
        std::ranges::for_each(failure.lines(), printRemark);
        throw;
    }
    printHeading("Wrote ", *openCheckpoint(output), "--model-root");
}

} // namespace

int runSpec(const SpecArguments& arguments)
{
    if (arguments.snippet) {
        printVerbatim(liveModelSnippet());
    } else if (!arguments.python.target.empty()) {
        describeFromPython(arguments);
    } else if (!arguments.checkpoint.path.empty()) {
        describeCheckpoint(arguments);
    } else {
        throw Error(ErrorKind::BadArgument, {}, "there is nothing to describe",
                    "Give a CHECKPOINT, --python or --snippet");
    }
    return exitDone;
}

} // namespace ckptscope::cli
