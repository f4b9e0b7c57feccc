#include "app/cli/commands.h"
#include "app/cli/for_program.h"
#include "app/cli/remedies.h"
#include "app/cli/terminal.h"
#include "core/io/error.h"
#include "core/kernels/built_in.h"

#include <csignal>
#include <cstdio>

int main(int argc, char** argv)
{
    using namespace ckptscope;
    // A file size limit should be an error that cleans up, not a signal that kills.
    std::signal(SIGXFSZ, SIG_IGN);
#if !CKPTSCOPE_ATEN
    kernels::useBuiltInArithmetic();
#endif
    try {
        const bool isForProgram = argc > 1 && argv[1] == cli::forProgramFlag;
        const int status = isForProgram ? cli::serveProgram(argc - 1, argv + 1) : cli::runCommandLine(argc, argv);
        cli::requireOutputWritten();
        return status;
    } catch (const std::bad_alloc&) {
        std::fputs("ckptscope: out of memory\n", stderr);
    } catch (const std::exception& error) {
        cli::printError(messageOf(error, cli::withFlags));
    }
    return cli::exitError;
}
