#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace ckptscope::suggest {

using Names = std::set<std::string, std::less<>>;

/// What a path says, whatever its spelling.
struct Meaning {
    /// Concepts such as "attn" and "q", and for a little the words as written, each with its weight.
    std::map<std::string, double, std::less<>> features{};
    /// For each segment, how late it runs in a layer and then its number. It sorts as a model runs.
    std::vector<int64_t> order{};
    std::vector<int64_t> numbers{};
    /// It has a word, such as w1, that codebases use for different things.
    bool isConvention = false;

    bool has(std::string_view idea) const { return features.contains(idea); }
};

/// From 0 to 1.
double similarity(const Meaning& first, const Meaning& second);

/// Whether each has a telling word that the other lacks, as value_head and reward_head do.
bool diverge(const Meaning& first, const Meaning& second);

/// The field's names for things, from resources/lexicon.json.
class Lexicon {
public:
    static const Lexicon& get();

    Meaning meaningOf(std::string_view path) const;
    /// Whether they name different ones of things that exclude each other, as q and k do.
    bool contradict(const Meaning& first, const Meaning& second) const;
    /// The same for whole scopes, of which a text tower is not a vision tower either.
    bool scopesContradict(const Meaning& first, const Meaning& second) const;
    /// "weight" for "kernel"; empty if the name is no usual part of a module.
    std::string_view roleOf(std::string_view leaf) const;
    /// The key without its role, or the key itself for a bare parameter.
    std::string_view moduleOf(std::string_view key) const;
    /// Whether a scope is named like an averaged or frozen copy of a model.
    bool isSecondCopy(std::string_view path) const;

    /// Whether a norm's name means the one before the feed-forward part only where no other norm says that it is.
    bool isBorrowed(std::string_view name) const { return m_borrowed.contains(name); }

    /// The concepts that are stored fused, in their usual order.
    std::vector<std::vector<std::string>> fusions;
    /// Ends of keys, and their usual spelling.
    std::map<std::string, std::string> respellings;
    Names wrappers;
    /// Buffers that a model makes for itself.
    Names stale;
    /// Fused attention that is usually laid out group by group.
    Names interleaved;
    /// The names of q and k in code that rotates neighbouring pairs.
    Names pairedRotary;

private:
    Lexicon();
    void addSegment(std::string_view segment, Meaning& meaning) const;

    std::map<std::string, std::vector<std::string>, std::less<>> m_concepts;
    std::map<std::string, int64_t, std::less<>> m_order;
    std::map<std::string, std::string, std::less<>> m_roles;
    std::vector<Names> m_exclusive;
    std::vector<Names> m_exclusiveScopes;
    Names m_filler;
    Names m_conventions;
    Names m_secondCopies;
    Names m_borrowed;
};

} // namespace ckptscope::suggest
