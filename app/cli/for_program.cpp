#include "app/cli/for_program.h"

#include "app/cli/commands.h"
#include "app/cli/remedies.h"
#include "app/cli/terminal.h"
#include "core/io/error.h"

#include <iostream>

namespace ckptscope::cli {
namespace {

bool servesProgram = false;

} // namespace

int serveProgram(int argc, char** argv)
{
    servesProgram = true;
    try {
        return runCommandLine(argc, argv);
    } catch (const std::exception& failure) {
        tellProgram("error", errorJson(failure));
        return exitError;
    }
}

bool isForProgram()
{
    return servesProgram;
}

void tellProgram(const std::string& kind, const Json& value, const LongList& list)
{
    printVerbatim("\x1e");
    streamJson({{kind, value}}, 0, list, printVerbatim);
    std::fflush(stdout);
}

std::string askProgram(const Json& question)
{
    tellProgram("question", question);
    std::string answer;
    if (!std::getline(std::cin, answer)) {
        throw Cancelled();
    }
    return answer;
}

} // namespace ckptscope::cli
