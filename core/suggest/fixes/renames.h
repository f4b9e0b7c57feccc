#pragma once

#include "core/remap/rule.h"
#include "core/suggest/fixes/selectors.h"

#include <functional>
#include <unordered_map>

namespace ckptscope::suggest {

/// A key, and where it should end up.
struct Renaming {
    enum class Need {
        Stay,   ///< no goal: it may be renamed, but not so that it loads
        Later,  ///< it may come nearer to its goal, but must not reach it
        Either, ///< it may come nearer to its goal, or reach it
        Now,
    };

    std::string name;
    std::string goal{};
    Need need = Need::Stay;
    Tensor tensor{};
};

using ModelKeys = std::unordered_map<std::string_view, const Recipe*>;

/// A few general map rules that take the keys that need it now to their goals, as far as that can be done. It updates
/// each name.
Rules writeRenames(std::vector<Renaming>& keys, const ModelKeys& modelKeys, const std::function<void()>& checkStop);

} // namespace ckptscope::suggest
