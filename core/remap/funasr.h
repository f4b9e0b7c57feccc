#pragma once

#include "core/remap/rule.h"

/// The `scope_map` and `excludes` strings of FunASR's `load_pretrained_model`. Neither is trimmed, as there.
namespace ckptscope {

/// "src,dst,src,dst". `None` in any letter case is the empty prefix.
ScopeMapRule parseScopePairs(std::string_view text);
/// The same, followed by the pair that FunASR always adds: `module.,None`.
Rule parseScopeMap(std::string_view text);
/// One keep rule for each prefix.
Rules parseExcludes(std::string_view text);

/// Both settings as people have them written: in YAML, as Hydra's ++scope_map="…", or as our flags. Text with neither
/// name is a scope map.
Rules parseFunAsrSettings(std::string_view text);

std::string scopeMapText(const ScopeMapRule& rule);
bool isModuleFallback(const ScopeMapRule::Pair& pair);

} // namespace ckptscope
