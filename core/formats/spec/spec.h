#pragma once

#include "core/formats/json_node.h"
#include "core/tensor/checkpoint.h"
#include "core/text/json.h"

namespace ckptscope {

// A model spec: the names, dtypes and shapes of a state dict, without values.

constexpr std::string_view specFormat = "model spec";
constexpr std::string_view specFormatId = "spec";

bool looksLikeSpec(const Json& json);
Contents readSpec(const SourcePtr& source, const Json& json);
/// Without `metadata`, it has the checkpoint's ties, and the config that a spec was built with.
std::string specText(const Checkpoint& checkpoint, const Json& metadata = {});

} // namespace ckptscope
