#pragma once

#include "core/export/verdict/verdict.h"
#include "core/suggest/answers.h"

namespace ckptscope::cli {

/// With an id in the choice, the fixes are numbered as `--answer` takes them.
void printFinding(const Finding& finding, const AnsweredGuess::Choice& choice = {});
Json findingJson(const Plan& plan, const Finding& finding);

/// The open doubts by their ids, and then the standing.
void printVerdict(const Verdict& verdict);
/// "2 doubts are open (rotary, names_only): …".
std::string standingLine(const Verdict& verdict);

} // namespace ckptscope::cli
