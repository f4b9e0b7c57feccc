#pragma once

#include "core/text/json_stream.h"

/// How the Python package runs a command. Among the lines of text on standard output are then messages: the record
/// separator, and a JSON object of one member. It is private to the two, which are always of one release.
namespace ckptscope::cli {

/// As the first argument.
constexpr std::string_view forProgramFlag = "--for-program";

/// As runCommandLine, with errors told as messages too.
int serveProgram(int argc, char** argv);
bool isForProgram();
void tellProgram(const std::string& kind, const Json& value, const LongList& list = {});
/// Returns the line that the program answers with. Throws Cancelled if there is none.
std::string askProgram(const Json& question);

} // namespace ckptscope::cli
