// Whether q and k are laid out in pairs or in halves, which is open wherever two codebases meet.

#include "core/suggest/fixes/selectors.h"
#include "core/suggest/pairing/pairing.h"
#include "core/suggest/questions/fusion.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

namespace ckptscope::suggest {
namespace {

/// The list of layers that a key lies in, as the text before its first numbered segment; or else its outermost scope.
std::string_view towerOf(std::string_view key)
{
    for (size_t end = key.find('.'); end != std::string_view::npos; end = key.find('.', end + 1)) {
        const size_t start = key.substr(0, end).find_last_not_of("0123456789") + 1;
        if (start < end && (start == 0 || key[start - 1] == '.' || key[start - 1] == '_')) {
            return key.substr(0, start);
        }
    }
    return key.substr(0, key.find('.') + 1);
}

size_t sharedScopes(std::string_view first, std::string_view second)
{
    return static_cast<size_t>(std::count(first.begin(), std::ranges::mismatch(first, second).in1, '.'));
}

class RotaryAsker {
public:
    explicit RotaryAsker(MatchedKeys& keys) : m_keys(keys), m_plan(keys.plan()), m_fused(keys) {}

    void run()
    {
        findQueriesAndKeys();
        keepTowersThatMayRotate();
        const auto projection = std::ranges::find_if(m_targets, [this](size_t index) { return !isNorm(index); });
        if (projection == m_targets.end()) {
            return;
        }
        const Target& example = m_plan.targets[*projection];
        const Names& paired = Lexicon::get().pairedRotary;
        const bool fromPairs = paired.contains(moduleName(m_keys.savedKey(example)));
        const bool namesDiffer = fromPairs != paired.contains(moduleName(example.key));
        std::vector<Fix> fixes{leaving()};
        if (planPermutation(m_keys.headsAt(example.key))) {
            fixes = namesDiffer ? std::vector{permuting(fromPairs), leaving()}
                                : std::vector{leaving(), permuting(true), permuting(false)};
        }
        m_keys.ask(Cause::Rotary,
                   "Codebases lay q and k out differently for rotary embeddings, in pairs or in halves, and no shape "
                   "shows which",
                   m_targets, std::move(fixes));
    }

private:
    const Meaning& meaningOf(const Target& target) { return m_keys.meaningOf(moduleName(target.key)); }
    bool isNorm(size_t index) { return meaningOf(m_plan.targets[index]).has("norm"); }
    bool isFused(size_t index) const { return std::ranges::binary_search(m_fused.targets(), index); }

    /// With their norms, whose gains go with the rows.
    void findQueriesAndKeys()
    {
        for (const size_t index : m_keys.all()) {
            const Target& target = m_plan.targets[index];
            const Meaning& meaning = meaningOf(target);
            const bool isWhole = meaning.has("q") && meaning.has("v");
            if ((isWhole ? isFused(index) : meaning.has("q") || meaning.has("k")) && !target.tensor->shape().empty()) {
                m_towers.insert(towerOf(target.key));
                if (!m_keys.hasRule(target, "rope-permute")) {
                    m_targets.push_back(index);
                }
            }
        }
    }

    /// The towers with attention that lie nearest to an embedding, which are those that it feeds.
    std::vector<std::string_view> towersFedBy(std::string_view key) const
    {
        std::vector<std::string_view> nearest;
        size_t most = 0;
        for (const std::string_view tower : m_towers) {
            const size_t shared = sharedScopes(tower, key);
            if (shared > most) {
                nearest.clear();
                most = shared;
            }
            if (shared == most) {
                nearest.push_back(tower);
            }
        }
        return nearest;
    }

    /// A tower may rotate if it comes from another codebase and learns no positions, unless it is of convolutions.
    void keepTowersThatMayRotate()
    {
        std::unordered_set<std::string_view> ported;
        for (const size_t index : m_keys.ported()) {
            const Target& target = m_plan.targets[index];
            ported.insert(towerOf(target.key));
            if (const Meaning& meaning = meaningOf(target); meaning.has("embed") && meaning.has("token")) {
                std::ranges::copy(towersFedBy(target.key), std::inserter(ported, ported.end()));
            }
        }
        bool hasTokens = false;
        size_t kernels = 0;
        for (const Target& target : m_plan.targets) {
            const Meaning& meaning = meaningOf(target);
            if ((meaning.has("position") || meaning.has("'relat")) && !isStale(target.key, *target.expected)) {
                std::ranges::for_each(towersFedBy(target.key), [&](std::string_view tower) { ported.erase(tower); });
            }
            hasTokens = hasTokens || meaning.has("token");
            kernels += target.expected->shape().size() > 3 && target.expected->shape().back() > 1 ? 1 : 0;
        }
        const bool isConvolutional = !hasTokens && kernels * 4 > m_targets.size();
        std::erase_if(m_targets, [&](size_t index) {
            return isConvolutional || !ported.contains(towerOf(m_plan.targets[index].key));
        });
    }

    /// Returns false if permuting whole heads is not what these need.
    bool planPermutation(const std::optional<HeadCounts>& counts)
    {
        int64_t rows = 0;
        for (const size_t index : m_targets) {
            const Target& target = m_plan.targets[index];
            std::optional<Fusion> fusion = isFused(index) ? m_fused.fusionOf(index) : std::nullopt;
            if (fusion) {
                if (Lexicon::get().interleaved.contains(moduleName(target.key))) {
                    fusion->groups = counts ? counts->keyValueHeads : guessedGroups(fusion->parts[1].size);
                }
                for (const auto& [key, size] : std::span(fusion->parts).first(2)) {
                    m_permuted[fusion->dim].push_back(key);
                    rows = std::gcd(rows, size);
                }
                m_fusions.push_back(std::move(*fusion));
            } else if (meaningOf(target).has("v")) {
                return false;
            } else {
                const Shape& shape = target.tensor->shape();
                const bool isPerHead = isNorm(index) && shape.size() == 2;
                m_permuted[isPerHead ? 1 : 0].push_back(target.key);
                rows = std::gcd(rows, shape[isPerHead ? 1 : 0]);
            }
        }
        m_isGuess = !counts;
        m_headSize = counts ? counts->headSize : std::gcd<int64_t>(rows, 128);
        return !counts || (!counts->isPartlyRotary && rows % m_headSize == 0);
    }

    Fix permuting(bool toHalves)
    {
        if (m_rules.empty()) {
            writeRules();
        }
        Rules rules = m_rules;
        for (Rule& rule : rules) {
            if (auto* change = std::get_if<TransformRule>(&rule.action)) {
                std::get<RopePermute>(change->transform).toHalves = toHalves;
            }
        }
        return {.label = fmt::format("Permute {}{}", toHalves ? "from pairs to halves" : "from halves to pairs",
                                     m_isGuess ? "; check the head size, which is a guess" : ""),
                .rules = std::move(rules),
                .needsEditing = m_isGuess};
    }

    void writeRules()
    {
        Keys names = m_keys.keysInPlay();
        m_rules = splitting(m_fusions, names);
        for (const auto& [dim, keys] : m_permuted) {
            const std::unordered_set<std::string_view> wanted(keys.begin(), keys.end());
            Keys others;
            std::ranges::copy_if(names, std::back_inserter(others),
                                 [&wanted](const std::string& name) { return !wanted.contains(name); });
            const Rule kind{TransformRule{.transform = RopePermute{.headSize = m_headSize, .dim = dim}}};
            std::ranges::move(rulesFor(kind, keys, std::move(others)), std::back_inserter(m_rules));
        }
        std::ranges::move(joining(m_fusions, names), std::back_inserter(m_rules));
    }

    MatchedKeys& m_keys;
    const Plan& m_plan;
    FusedAttention m_fused;
    std::set<std::string_view> m_towers;
    std::vector<size_t> m_targets;

    std::vector<Fusion> m_fusions;
    /// The keys to permute, by the dimension that has the heads.
    std::map<int64_t, Keys> m_permuted;
    int64_t m_headSize = 0;
    bool m_isGuess = false;
    Rules m_rules;
};

} // namespace

void askAboutRotary(MatchedKeys& keys)
{
    RotaryAsker(keys).run();
}

} // namespace ckptscope::suggest
