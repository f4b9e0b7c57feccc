#include "core/formats/spec.h"

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/io/atomic_output.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptscope::cli {

int runSpec(const SpecArguments& arguments)
{
    const CheckpointPtr checkpoint = arguments.checkpoint.open();
    if (checkpoint->weights().empty()) {
        throw Error(ErrorKind::Refused, checkpoint->path(), "it has no tensors to describe",
                    "`ckptscope ls --all` shows what it holds");
    }
    const std::string text = specText(*checkpoint);
    if (arguments.output) {
        const std::filesystem::path output = *arguments.output;
        refuseOverwritingInput(output, inputsOf(Plan{checkpoint}, {}));
        if (std::error_code ignored;
            exists(output, ignored) && !(arguments.force && is_regular_file(output, ignored))) {
            throw Error(ErrorKind::Refused, output, "it already exists",
                        "Choose another name, or replace a file with --force");
        }
        writeFileAtomically(output, text, arguments.force);
        printHeading("", *checkpoint, "--root");
        printLine(fmt::format("Wrote {}: {}", output.string(), shortBytes(std::ssize(text))));
    } else {
        fmt::print("{}", text);
    }
    std::ranges::for_each(checkpoint->warnings(), printWarning);
    return exitDone;
}

} // namespace ckptscope::cli
