#pragma once

#include "core/learn/fit.h"
#include "core/suggest/outline/lexicon.h"

namespace ckptscope::learn {

using Solutions = std::vector<std::optional<Solution>>;

/// The targets that are solved so far, and what they say about where the sources of the others are likely to be.
class Ledger {
public:
    /// Gives the source that names and structure alone would pair with a target, if any.
    using NameGuess = std::function<std::optional<size_t>(size_t target)>;

    Ledger(Example& example, NameGuess nameGuess);

    const Solutions& solutions() const { return m_solutions; }
    void settle(size_t target, Solution solution);

    bool isEmpty() const { return m_used.empty(); }
    bool isUsed(const Slice& source) const { return m_used.contains(source); }
    /// Whether any of it is used.
    bool isTouched(size_t source) const { return m_touched[source]; }
    /// Of the source's family, as fitCut takes them.
    const std::set<double>& seamsIn(size_t source) { return m_seams[m_example.from.familyId(source)]; }
    /// Whether the two halves differ by a fine-tuning.
    bool isFineTuned() const { return m_drift > 0; }
    /// The largest gap of a tensor that is close.
    double drift() const { return m_drift; }

    /// High if the source lies in the layer from which the target's neighbours come. It is odd unless the source lies
    /// in some further layer that is spoken for.
    int nearness(const Slice& source, size_t target) const;
    double nameSimilarity(size_t source, size_t target);
    /// Sorts the likeliest source first: by neighbours, by being unused, and by names.
    void sortByLikelihood(std::vector<Slice>& sources, size_t target, bool asksNames = false);

private:
    /// What the sources of some targets have in common.
    struct Origin {
        std::string start{};
        /// In a stack, or -1.
        int64_t index = -1;
    };

    const suggest::Meaning& meaningOf(const std::string& key);
    /// How well the target's name suits what the source's own sublayer has become, as mlp_norm suits mlp.
    double sublayerSimilarity(size_t source, size_t target);

    Example& m_example;
    NameGuess m_nameGuess;
    Solutions m_solutions;
    std::set<Slice> m_used;
    std::vector<bool> m_touched;
    std::map<size_t, std::set<double>> m_seams;
    /// By each scope of the solved targets.
    std::map<std::string, Origin, std::less<>> m_neighbours;
    /// By each numbered scope of their sources, how the keys of those targets start.
    std::map<std::string, std::string, std::less<>> m_sourceLayers;
    std::unordered_map<std::string, suggest::Meaning> m_meanings;
    double m_drift = 0;
};

} // namespace ckptscope::learn
