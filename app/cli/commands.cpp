#include "app/cli/commands.h"

#include "app/cli/terminal.h"
#include "core/io/error.h"
#include "core/text/strings.h"

namespace ckptscope::cli {

void requireFree(const std::filesystem::path& output, bool force)
{
    if (std::error_code ignored; exists(output, ignored) && !(force && is_regular_file(output, ignored))) {
        throw Error(ErrorKind::Refused, output, "it already exists",
                    "Choose another name, or replace a file with --force");
    }
}

void printText(std::string_view text)
{
    for (const std::string_view line : split(text.substr(0, text.size() - 1), '\n')) {
        printLine(line);
    }
}

} // namespace ckptscope::cli
