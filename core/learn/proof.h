#pragma once

#include "core/learn/value_check.h"
#include "core/remap/decision.h"

/// What an example, or a run of both models, has shown about some rules. It is kept among the decisions of a rules
/// file, and holds for any checkpoint whose keys are made by the same rules, whatever their layer numbers.
namespace ckptscope {

enum class ProofKind : uint8_t { Values, Outputs };

Decision proofOf(const Plan& plan, const KeyChecks& checks, ProofKind kind = ProofKind::Values);

/// Adds a proof to those of other examples.
Decisions withProof(Decisions decisions, Decision proof);

enum class Proven : uint8_t {
    /// The example had no such key, or the rules for it have changed.
    No,
    /// The example had such a key, and the rules did not give its values.
    Refuted,
    /// The example had such a key, whose values could not tell.
    Unconfirmed,
    /// Its rules hold sizes or layer numbers of the example, which has another width or depth.
    AtOtherSize,
    Yes,
};

/// Parallel to the plan's targets, or empty if there is no proof among the decisions.
std::vector<Proven> provenIn(const Plan& plan, const Decisions& decisions, ProofKind atLeast = ProofKind::Values);

/// Whether the proof leaves no question about how these targets are made.
bool settles(const std::vector<Proven>& proven, const Plan& plan, const std::vector<size_t>& targets);

/// A rule's effect alone, as a checksum: not its note, nor where its adapter is kept today. Rules files store these.
uint32_t effectCrcOf(const Rule& rule);
uint32_t crcOfText(std::string_view text);

} // namespace ckptscope
