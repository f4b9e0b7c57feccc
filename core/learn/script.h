#pragma once

#include "core/remap/rule.h"
#include "core/text/json.h"

#include <set>

/// Turns what must happen to single keys into general rules.
namespace ckptscope::learn {

using Keys = std::vector<std::string>;

struct KeyStep {
    /// Without its patterns.
    Json rule;
    Keys from;
    /// Empty for a drop, and for a rule that leaves the name as it is.
    Keys to{};
    /// For a rule that renames by itself, as a fold does: the keys that it uses up, and those that it makes.
    Keys used{};
    Keys made{};
};

class Script {
public:
    explicit Script(const Keys& keys) : m_names(keys.begin(), keys.end()) {}

    /// The steps are of one kind of rule, or all leave names as they are, and none depends on another.
    void addRound(const std::vector<KeyStep>& steps);

    const Rules& rules() const { return m_rules; }
    /// Whether there is such a key after the rules so far.
    bool has(const std::string& key) const { return m_names.contains(key); }

private:
    std::set<std::string> m_names;
    Rules m_rules;
};

/// The reshape rule between two shapes, with as few fixed sizes as will do.
Json reshaping(const Shape& from, const Shape& to);
Json transposing(const Shape& order);

} // namespace ckptscope::learn
