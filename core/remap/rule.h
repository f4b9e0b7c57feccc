#pragma once

#include "core/remap/pattern.h"

#include <variant>
#include <vector>

namespace ckptscope {

/// Renames checkpoint keys.
struct MapRule {
    std::string from{};
    std::string to{};
    Syntax syntax = Syntax::Segments;
    /// Leaves the source in place too.
    bool copy = false;
    /// Displaces what is already at the new key, instead of conflicting with it.
    bool replace = false;
    /// For a copy: takes the checkpoint's keys as saved, whatever earlier rules did to them.
    bool original = false;

    bool operator==(const MapRule&) const = default;
};

/// Excludes checkpoint keys.
struct DropRule {
    std::string keys{};
    Syntax syntax = Syntax::Segments;

    bool operator==(const DropRule&) const = default;
};

/// Excludes model keys: the model keeps its own values.
struct KeepRule {
    std::string keys{};
    Syntax syntax = Syntax::Segments;

    bool operator==(const KeepRule&) const = default;
};

/// FunASR's list of plain-text prefix pairs.
struct ScopeMapRule {
    struct Pair {
        std::string source;
        std::string target;

        bool operator==(const Pair&) const = default;
    };
    std::vector<Pair> pairs{};

    bool operator==(const ScopeMapRule&) const = default;
};

struct Rule {
    std::variant<MapRule, DropRule, KeepRule, ScopeMapRule> action;
    bool enabled = true;
    /// The author's remark, which has no effect.
    std::string note{};

    bool operator==(const Rule&) const = default;
};

using Rules = std::vector<Rule>;

/// "map", "copy", "drop", "keep" or "scope-map".
std::string_view kindName(const Rule& rule);
/// "blocks → layers".
std::string describe(const Rule& rule);
/// Throws an Error if the rule could never be applied.
void validate(const Rule& rule);

/// For std::visit.
template <typename... Functions>
struct Overloaded : Functions... {
    using Functions::operator()...;
};
template <typename... Functions>
Overloaded(Functions...) -> Overloaded<Functions...>;

} // namespace ckptscope
