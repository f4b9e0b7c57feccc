// What may be wrong with keys that match.

#include "core/formats/architecture.h"
#include "core/io/arena_map.h"
#include "core/remap/generalise.h"
#include "core/suggest/lexicon.h"
#include "core/suggest/rule_writer.h"
#include "core/suggest/steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace ckptscope::suggest {
namespace {

using Indices = std::vector<size_t>;

Fix leaving(std::string label = "Leave as it is")
{
    return {std::move(label)};
}

template <typename Kind>
const Kind* operationIn(const Stage* stage)
{
    for (; stage && !stage->inputs.empty(); stage = stage->inputs[0].get()) {
        if (const Kind* found = stage->operation ? std::get_if<Kind>(stage->operation.get()) : nullptr) {
            return found;
        }
    }
    return nullptr;
}

/// "q_proj" of its weight or its bias.
std::string_view moduleName(std::string_view key)
{
    const std::string_view module = Lexicon::get().moduleOf(key);
    const std::string_view name = lastSegment(module);
    return name == "base_layer" || Lexicon::get().wrappers.contains(name) ? lastSegment(parentPath(module)) : name;
}

class Asker {
public:
    explicit Asker(const Plan& plan) : m_plan(plan)
    {
        for (size_t index = 0; index < plan.targets.size(); ++index) {
            if (const Target& target = plan.targets[index];
                target.status == Status::Matched && !target.sources.empty()) {
                m_matched.push_back(index);
                if (target.stage && (savedName(target) != moduleName(target.key))) {
                    m_renamed.push_back(index);
                }
            }
        }
    }

    std::vector<Finding> run()
    {
        askAboutRoots();
        askAboutTies();
        if (!m_plan.rules.empty()) {
            if (std::ranges::any_of(m_plan.rules, changesTensors)) {
                askAboutSquares();
            }
            askAboutFusedLayout();
            askAboutRotary();
        }
        return std::move(m_questions);
    }

private:
    void ask(Cause cause, std::string why, Indices targets, std::vector<Fix> fixes)
    {
        m_questions.push_back({cause, Confidence::Question, std::move(why), std::move(targets), {}, std::move(fixes)});
    }

    const Meaning& meaningOf(std::string_view name)
    {
        const auto known = m_meanings.find(name);
        return known != m_meanings.end() ? known->second : m_meanings[name] = Lexicon::get().meaningOf(name);
    }

    std::string_view savedName(const Target& target) const { return moduleName(m_plan.sourceKey(target.sources[0])); }

    Rules rulesOn(const Indices& targets, const Transform& transform) const
    {
        std::vector<std::string> wanted;
        std::vector<std::string> others;
        others.reserve(m_plan.targets.size());
        for (size_t index = 0; index < m_plan.targets.size(); ++index) {
            (std::ranges::binary_search(targets, index) ? wanted : others).push_back(m_plan.targets[index].key);
        }
        for (const SourceFate& fate : m_plan.sources) {
            if (fate.targets.empty() && fate.finalKey) {
                others.push_back(*fate.finalKey);
            }
        }
        return rulesFor({TransformRule{.transform = transform}}, wanted, std::move(others));
    }

    void askAboutRoots()
    {
        const Checkpoint& checkpoint = *m_plan.checkpoint;
        const Lexicon& lexicon = Lexicon::get();
        std::vector<Fix> fixes{leaving(fmt::format("Stay with '{}'", rootName(checkpoint.root())))};
        for (const RootCandidate& other : checkpoint.rootCandidates()) {
            const bool isTwin =
                other.parameters * 2 > checkpoint.parameters() && other.parameters < checkpoint.parameters() * 3 / 2;
            if (isTwin && !isWithin(other.path, checkpoint.root()) && !isWithin(checkpoint.root(), other.path) &&
                lexicon.isSecondCopy(other.path) != lexicon.isSecondCopy(checkpoint.root())) {
                fixes.push_back({.label = fmt::format("Load '{}' instead", rootName(other.path)), .root = other.path});
            }
        }
        if (fixes.size() > 1 && !m_matched.empty()) {
            ask(Cause::SecondCopy,
                "The checkpoint has both live and averaged weights, and the files cannot say which you want", {},
                std::move(fixes));
        }
    }

    void askAboutTies()
    {
        ArenaMap<const Recipe*, const Target*> firsts(m_matched.size());
        Indices apart;
        Fix unify{"Feed each from the first of its keys"};
        for (const size_t index : m_matched) {
            const Target& target = m_plan.targets[index];
            if (const Target* first = firsts.emplace(target.expected.get(), &target).first->second;
                first->tensor != target.tensor) {
                apart.push_back(index);
                unify.rules.push_back({MapRule{.from = exactPattern(first->key, true),
                                               .to = escapePattern(target.key),
                                               .copy = true,
                                               .replace = true}});
            }
        }
        if (!apart.empty()) {
            ask(Cause::TiedApart,
                "The model ties these to other keys, but they get separate tensors; if those differ, the later one "
                "wins",
                apart, {leaving(), unify});
        }
    }

    void askAboutSquares()
    {
        // Within the layers, and outside them.
        struct Count {
            Indices squares;
            int64_t transposed = 0;
            int64_t others = 0;
        };
        std::array<Count, 2> counts;
        for (const size_t index : m_matched) {
            const Target& target = m_plan.targets[index];
            if (const Shape& shape = target.tensor->shape(); shape.size() == 2 && isFloat(target.tensor->dtype())) {
                Count& count = counts[target.key.find_first_of("0123456789") == std::string::npos ? 1 : 0];
                if (operationIn<op::Permute>(target.stage.get())) {
                    ++count.transposed;
                } else if (shape[0] == shape[1]) {
                    count.squares.push_back(index);
                } else if (!meaningOf(moduleName(target.key)).has("embed")) {
                    ++count.others;
                }
            }
        }
        for (const auto& [squares, transposed, others] : counts) {
            if (!squares.empty() && transposed > 0) {
                const Fix transpose{"Transpose them too", rulesOn(squares, Transpose{})};
                ask(Cause::SquareTranspose,
                    "The weights around these were transposed, and a square one fits either way", squares,
                    others == 0 ? std::vector{transpose, leaving()} : std::vector{leaving(), transpose});
            }
        }
    }

    void askAboutFusedLayout()
    {
        const Names& interleaved = Lexicon::get().interleaved;
        Indices fused;
        Indices cut;
        for (const size_t index : m_renamed) {
            const Target& target = m_plan.targets[index];
            if (interleaved.contains(savedName(target)) == interleaved.contains(moduleName(target.key))) {
                continue;
            }
            const auto* split = operationIn<op::Cut>(target.stage.get());
            const auto* join = operationIn<op::Concat>(target.stage.get());
            const Meaning& meaning = meaningOf(moduleName(target.key));
            if (!split && !join && meaning.has("q") && meaning.has("v")) {
                fused.push_back(index);
            } else if ((split || join) && (!split || split->groups == 1) && (!join || join->groups == 1)) {
                cut.push_back(index);
            }
        }
        if (!fused.empty()) {
            ask(Cause::QkvLayout,
                "One side's name for the fused q, k and v usually means that they alternate head by head, and the "
                "other's that they follow each other; if so, split and concat them, with groups on one side",
                fused, {leaving()});
        }
        if (!cut.empty()) {
            ask(Cause::QkvLayout,
                "Under this name q, k and v usually alternate head by head, but the rule has no groups", cut,
                {leaving()});
        }
    }

    /// A language model that learns no positions rotates q and k.
    bool mayRotate()
    {
        bool hasTokens = false;
        for (const Target& target : m_plan.targets) {
            const Meaning& meaning = meaningOf(moduleName(target.key));
            if ((meaning.has("position") || meaning.has("'relat")) && !isStale(target.key, *target.expected)) {
                return false;
            }
            hasTokens = hasTokens || meaning.has("token");
        }
        return hasTokens;
    }

    void askAboutRotary()
    {
        const Names& paired = Lexicon::get().pairedRotary;
        Indices renamed;
        int64_t rows = 0;
        for (const size_t index : m_renamed) {
            const Target& target = m_plan.targets[index];
            if (target.tensor->shape().empty()) {
                continue;
            }
            const Meaning& meaning = meaningOf(moduleName(target.key));
            if (meaning.has("q") != meaning.has("k") && !meaning.has("v") && !meaning.has("norm") &&
                !operationIn<op::RopePermute>(target.stage.get())) {
                renamed.push_back(index);
                rows = std::gcd(rows, target.tensor->shape()[0]);
            }
        }
        if (renamed.empty() || !mayRotate()) {
            return;
        }
        const Target& example = m_plan.targets[renamed[0]];
        const bool fromPairs = paired.contains(savedName(example));
        const bool toPairs = paired.contains(moduleName(example.key));
        const auto counts = Architectures(m_plan.model.get(), m_plan.checkpoint.get()).headsAt(example.key);
        const int64_t headSize = counts ? counts->headSize : std::gcd<int64_t>(rows, 128);
        const Rules selecting = rulesOn(renamed, RopePermute{});
        const auto permuting = [&](bool toHalves) {
            Rules rules = selecting;
            for (Rule& rule : rules) {
                std::get<TransformRule>(rule.action).transform =
                    RopePermute{.toHalves = toHalves, .headSize = headSize};
            }
            return Fix{.label = fmt::format("Permute {}{}", toHalves ? "from pairs to halves" : "from halves to pairs",
                                            counts ? "" : "; check the head size, which is a guess"),
                       .rules = std::move(rules),
                       .needsEditing = !counts};
        };
        ask(Cause::Rotary,
            "Codebases lay q and k out differently for rotary embeddings, in pairs or in halves, and no shape shows "
            "which",
            renamed,
            fromPairs != toPairs ? std::vector{permuting(fromPairs), leaving()}
                                 : std::vector{leaving(), permuting(true), permuting(false)});
    }

    const Plan& m_plan;
    Indices m_matched;
    /// Those of them whose module has another name in the checkpoint.
    Indices m_renamed;
    std::unordered_map<std::string_view, Meaning> m_meanings;
    std::vector<Finding> m_questions;
};

} // namespace

std::vector<Finding> questionsOn(const Plan& plan)
{
    return Asker(plan).run();
}

} // namespace ckptscope::suggest
