#pragma once

#include "core/remap/rule.h"
#include "core/text/json.h"

/// One rule as JSON. Paths in it are relative to `folder`, where its file lies.
namespace ckptscope {

/// Throws an Error for a field that is wrong or unknown.
Rule parseRule(const Json& json, const std::filesystem::path& folder = {});
/// Leaves out the fields that have their usual value. A path outside the folder is written whole.
Json ruleJson(const Rule& rule, const std::filesystem::path& folder = {});

} // namespace ckptscope
