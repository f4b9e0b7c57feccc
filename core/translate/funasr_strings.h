#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// Either may be empty, for a setting that is left out.
struct FunAsrStrings {
    std::string scopeMap;
    std::string excludes;
};

/// The strings with which FunASR loads into each model key what the plan does, as found by running them.
/// Throws an Error that names the rule in the way where there are none. The plan has a model.
FunAsrStrings toFunAsr(const Plan& plan);

/// Two lines of a config.yaml, which parseFunAsrSettings reads again.
std::string settingsText(const FunAsrStrings& strings);

} // namespace ckptscope
