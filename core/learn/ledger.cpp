#include "core/learn/ledger.h"

#include "core/text/strings.h"

#include <algorithm>
#include <ranges>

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
        for (const std::string_view scope : numberedScopesOf(m_example.to.key(target))) {
            m_neighbours.emplace(scope, source);
        }
        for (const std::string_view scope : numberedScopesOf(m_example.from.key(source.tensor))) {
            m_sourceLayers.emplace(scope);
        }
    }
    m_solutions[target] = std::move(solution);
}

int Ledger::nearness(const Slice& source, size_t target) const
{
    const std::vector<std::string_view> own = numberedScopesOf(m_example.from.key(source.tensor));
    const std::vector<std::string_view> scopes = numberedScopesOf(m_example.to.key(target));
    for (const std::string_view scope : std::views::reverse(scopes)) {
        if (const auto found = m_neighbours.find(scope); found != m_neighbours.end()) {
            const Slice& neighbour = found->second;
            const std::string& key = m_example.from.key(neighbour.tensor);
            const bool isSameIndex = source.stackDim && neighbour.stackDim && source.index == neighbour.index;
            return static_cast<int>(
                       std::ranges::count_if(own, [&key](std::string_view each) { return key.starts_with(each); })) +
                   (isSameIndex ? 1 : 0);
        }
    }
    // A key outside the layers comes from one that is outside them too.
    return std::ranges::none_of(own, [this](std::string_view scope) { return m_sourceLayers.contains(scope); }) ? 1 : 0;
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

void Ledger::sortByLikelihood(std::vector<Slice>& sources, size_t target, bool asksNames)
{
    const std::optional<size_t> named = asksNames && sources.size() > 1 ? m_nameGuess(target) : std::nullopt;
    std::map<Slice, std::tuple<int, bool, bool, double>> ranks;
    for (const Slice& source : sources) {
        ranks[source] = {nearness(source, target), !isUsed(source), source.tensor == named,
                         nameSimilarity(source.tensor, target)};
    }
    std::ranges::stable_sort(sources, std::greater(), [&ranks](const Slice& source) { return ranks[source]; });
}

} // namespace ckptscope::learn
