#pragma once

#include "core/io/byte_source.h"
#include "core/remap/decision.h"
#include "core/remap/rule_options.h"

namespace ckptscope {

/// All that a rules file holds.
struct DecidedRules {
    Rules rules{};
    Decisions decisions{};

    bool operator==(const DecidedRules&) const = default;
};

/// As readRules. A decision that is malformed is passed over, which only leaves its doubt open.
DecidedRules readDecidedRules(const ByteSource& source);
/// As rulesText.
std::string decidedRulesText(const DecidedRules& file, const std::filesystem::path& folder = {});
/// As loadRules, with the decisions of all the files.
DecidedRules loadDecidedRules(const RuleOptions& options);

/// Adds a decision, in place of any earlier one on the same matter.
void record(Decisions& decisions, Decision decision);

} // namespace ckptscope
