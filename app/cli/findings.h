#pragma once

#include "core/io/json.h"
#include "core/suggest/findings.h"

/// Findings as text and as JSON, for `diff` and `suggest`.
namespace ckptscope::cli {

void printFinding(const Finding& finding);
Json findingJson(const Plan& plan, const Finding& finding);

} // namespace ckptscope::cli
