#pragma once

#include "core/suggest/findings.h"
#include "core/values/compare.h"

namespace ckptscope {

struct Verdict;

/// The plan and its findings for a bug report. Whatever comes from a file is in a code span, so that it cannot become
/// a link, a mention or markup.
std::string markdownReport(const Plan& plan, const Diagnosis& diagnosis, std::vector<TensorChange> changes = {});
/// The open doubts, as a section to follow that report; empty if there are none.
std::string markdownVerdict(const Verdict& verdict);

} // namespace ckptscope
