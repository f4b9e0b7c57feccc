#pragma once

#include "core/learn/ledger.h"

namespace ckptscope::learn {

/// Finds a target's sources by values alone.
class Search {
public:
    /// With `isOneModel`, the source that comes much closer than another is the right one. Otherwise training may have
    /// moved the right one further, as it can a head that began as a copy of the embedding. There may then be no source
    /// at all, so only the likelier members of a huge family are tried.
    Search(Example& example, Ledger& ledger, bool isOneModel)
        : m_example(example), m_ledger(ledger), m_isOneModel(isOneModel)
    {
    }

    struct Effort {
        /// Otherwise only whole tensors are tried, with their rows in place. That is quick, and uses up most sources.
        bool movesRows = true;
        /// As for vectors, where a wrong layer can come close.
        bool onlyExact = false;
    };
    std::optional<Solution> solve(size_t target, Effort effort);
    /// Lets the families that were given up on be tried again, once more is known.
    void forgetFailures() { m_failures.clear(); }

    /// The slices that could be all of the target, or a part of it, or hold it.
    std::vector<Slice> candidatesFor(size_t target, const std::function<bool(int64_t elements)>& suits);

private:
    std::optional<Tiling> repeat(const Slice& target);
    std::optional<Fit> repeat(Fit& known, const Slice& target);
    std::optional<Tiling> findAlone(const Slice& target);
    std::optional<Tiling> findInParts(const Slice& target);
    std::optional<Tiling> findJoined(const Slice& target);
    std::optional<Solution> findStacked(size_t target, size_t dim);
    std::optional<Fit> firstFit(const Slice& target, const std::function<bool(int64_t)>& suits,
                                const std::function<std::optional<Fit>(const Slice&)>& fit);
    bool isGoodEnough(const std::optional<Fit>& fit) const;
    void remember(const Tiling& tiling);

    Example& m_example;
    Ledger& m_ledger;
    bool m_isOneModel;
    Effort m_effort;
    bool m_hasRivals = false;
    /// By the target's family: how its members were made, each with the sources that were last used.
    std::map<size_t, std::vector<Tiling>> m_known;
    std::map<size_t, int> m_failures;
};

} // namespace ckptscope::learn
