#pragma once

#include "core/suggest/pairing/pairing.h"

/// The steps of a diagnosis, in the order in which they run. Each explains some of the keys that are still free.
namespace ckptscope::suggest {

/// Conflicts, unreadable tensors, weights that were never saved, and LoRA pairs and quantized weights with no place.
void explainObstacles(Pairing& pairing);

/// A shadow_params list, or a model_ema without dots. explainObstacles ends with this.
void explainUnnamedAverages(Pairing& pairing);
/// Keys that differ only by wrappers, PEFT's additions or a known spelling.
void pairByName(Pairing& pairing);
/// Returns whether so many of those have other shapes that the model is another size.
bool explainOtherWidth(Pairing& pairing);
/// Whole scopes that have the same names below them.
void pairMovedScopes(Pairing& pairing);
/// Layers with the same shapes, and within them modules by shape, name and order.
void pairByStructure(Pairing& pairing);
/// Whether what has been paired is more than two models of one size have in common.
bool areRelated(const Pairing& pairing, size_t firstStructural);

/// Makes a question of each pair that would not be certain without the plan's rules.
void doubtElimination(Pairing& pairing, const std::stop_token& stop);
/// Takes back each pair that parts a weight from its companions, and says why those keys have no place.
void keepCompanionsTogether(Pairing& pairing);

/// Heads and embeddings that one side has only once. explainTheRest starts with this.
void explainTies(Pairing& pairing);
/// Offers the ways to give a position embedding the model's length, or returns false if there is none.
bool explainPositions(Pairing& pairing, size_t item, size_t target);
/// Every key that is still free.
void explainTheRest(Pairing& pairing);

/// What may be wrong with keys that match.
std::vector<Finding> questionsOn(const Plan& plan);

/// Adds the explanation for a pair that is known to belong together, or returns false if their shapes do not allow it.
bool linkPair(Pairing& pairing, size_t item, size_t target, Cause cause, Confidence confidence, const std::string& why);
/// Whether one is the other with a few rows more, as a vocabulary is after tokens were added or it was padded.
bool isGrownVocabulary(std::string_view key, const Shape& from, const Shape& to);

} // namespace ckptscope::suggest
