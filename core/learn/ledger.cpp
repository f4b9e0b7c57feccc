#include "core/learn/ledger.h"

#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::learn {
namespace {

/// "blocks.3." and "blocks.3.experts.0." of a key in that expert.
std::vector<std::string_view> numberedScopesOf(std::string_view key)
{
    std::vector<std::string_view> scopes;
    for (const std::string_view digits : digitRuns(key)) {
        if (digits.end() != key.end() && contains("._/", {digits.end(), 1})) {
            scopes.emplace_back(key.begin(), digits.end() + 1);
        }
    }
    return scopes;
}

/// Those and all others, from the widest.
std::vector<std::string_view> scopesOf(std::string_view key)
{
    std::vector<std::string_view> scopes = numberedScopesOf(key);
    for (size_t end = key.find_first_of("./"); end != std::string_view::npos; end = key.find_first_of("./", end + 1)) {
        scopes.push_back(key.substr(0, end + 1));
    }
    std::ranges::sort(scopes);
    return scopes;
}

} // namespace

Ledger::Ledger(Example& example, NameGuess nameGuess)
    : m_example(example),
      m_nameGuess(std::move(nameGuess)),
      m_solutions(example.to.size()),
      m_touched(example.from.size())
{
}

void Ledger::settle(size_t target, Solution solution)
{
    for (const Tiling& tiling : solution.slices) {
        for (const Fit& fit : tiling.parts) {
            const Slice& source = fit.source.slice;
            m_touched[source.tensor] = true;
            if (fit.agreement.likeness == Likeness::Close && fit.agreement.distance > 1e-5) {
                m_drift = std::max(m_drift, fit.agreement.gap);
            }
            if (fit.takesAll()) {
                m_used.insert(source);
            } else {
                const double stretch = static_cast<double>(fit.source.rows) / static_cast<double>(fit.from.groups);
                m_seams[m_example.from.familyId(source.tensor)].insert(
                    {static_cast<double>(fit.from.start) / stretch,
                     static_cast<double>(fit.from.start + fit.from.share()) / stretch});
            }
        }
    }
    if (!solution.slices.empty() && !solution.isByName) {
        const Slice& source = solution.first().source.slice;
        const std::string& key = m_example.from.key(source.tensor);
        for (const std::string_view scope : scopesOf(m_example.to.key(target))) {
            const auto [place, isNew] =
                m_neighbours.try_emplace(std::string(scope), Origin{key, source.stackDim ? source.index : -1});
            Origin& origin = place->second;
            origin.start.erase(std::ranges::mismatch(origin.start, key).in1, origin.start.end());
            origin.index = !source.stackDim || origin.index == source.index ? origin.index : -1;
        }
        for (const std::string_view scope : numberedScopesOf(key)) {
            std::string& start = m_sourceLayers.emplace(scope, m_example.to.key(target)).first->second;
            start.erase(std::ranges::mismatch(start, m_example.to.key(target)).in1, start.end());
        }
    }
    m_solutions[target] = std::move(solution);
}

int Ledger::nearness(const Slice& source, size_t target) const
{
    Origin origin;
    for (const std::string_view scope : scopesOf(m_example.to.key(target))) {
        const auto found = m_neighbours.find(scope);
        origin = found == m_neighbours.end() ? origin : found->second;
    }
    int shared = source.stackDim && source.index == origin.index ? 1 : 0;
    for (const std::string_view scope : numberedScopesOf(m_example.from.key(source.tensor))) {
        if (!origin.start.starts_with(scope)) {
            return 2 * shared + (m_sourceLayers.contains(scope) ? 0 : 1);
        }
        ++shared;
    }
    return 2 * shared + 1;
}

const suggest::Meaning& Ledger::meaningOf(const std::string& key)
{
    const auto [place, isNew] = m_meanings.try_emplace(key);
    if (isNew) {
        std::string dotted = key;
        std::ranges::replace(dotted, '/', '.');
        place->second = suggest::Lexicon::get().meaningOf(dotted);
    }
    return place->second;
}

double Ledger::nameSimilarity(size_t source, size_t target)
{
    const Side& from = m_example.from;
    const Side& to = m_example.to;
    const bool isSameRole = from.roleOf(source) == to.roleOf(target);
    return (from.key(source) == to.key(target) ? 1 : 0) + (isSameRole ? 1 : 0) +
           similarity(meaningOf(from.key(from.familyOf(source)[0])), meaningOf(to.key(to.familyOf(target)[0])));
}

double Ledger::sublayerSimilarity(size_t source, size_t target)
{
    double best = 0;
    for (const std::string_view scope : numberedScopesOf(m_example.from.key(source))) {
        if (const auto found = m_sourceLayers.find(scope); found != m_sourceLayers.end()) {
            best = similarity(meaningOf(std::string(parentPath(found->second))), meaningOf(m_example.to.key(target)));
        }
    }
    return best;
}

void Ledger::sortByLikelihood(std::vector<Slice>& sources, size_t target, bool asksNames)
{
    const std::optional<size_t> named = asksNames && sources.size() > 1 ? m_nameGuess(target) : std::nullopt;
    using Rank = std::tuple<int, bool, double, bool, double>;
    std::vector<std::pair<Rank, Slice>> ranked;
    for (const Slice& source : sources) {
        ranked.emplace_back(Rank{nearness(source, target), !isUsed(source),
                                 asksNames ? sublayerSimilarity(source.tensor, target) : 0, source.tensor == named,
                                 nameSimilarity(source.tensor, target)},
                            source);
    }
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<Rank, Slice>::first);
    std::ranges::transform(ranked, sources.begin(), &std::pair<Rank, Slice>::second);
}

} // namespace ckptscope::learn
