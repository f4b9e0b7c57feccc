#pragma once

#include "core/remap/rules/lora/adapted_module.h"
#include "core/remap/rules/working_set.h"

/// An adapter changes a tied embedding or head alone, so after a merge the two are no longer one tensor.
namespace ckptscope::apply::lora {

bool isTokenHead(const std::string& key);
/// Whether the config says so.
bool isTied(const Node& config);

bool isTokenTable(const std::string& key);
/// What the checkpoint calls the live model's lm_head.weight, or would if it had one.
std::string keyForHead(WorkingSet& working);
/// Throws an Error if the model would use its embedding in place of this head.
void requireRoomForHead(const std::string& key, WorkingSet& working);

/// transformers leaves a tied head out of its files. If the adapter changes the embedding or the head, this gives the
/// head its key back. Throws an Error where a head must exist and its name is not known.
void restoreTiedHead(const std::vector<Item>& brought, WorkingSet& working);

/// PEFT keeps the tie for trainable tokens, and saves their rows once. This adds a module for each other name of the
/// table.
void shareTokensWithTiedHead(AdaptedModules& modules, WorkingSet& working);

/// Reports it if the item is one side of a tie, since loading ties the two again, and so loses one of them.
void noteUntied(const Item& item, WorkingSet& working);

} // namespace ckptscope::apply::lora
