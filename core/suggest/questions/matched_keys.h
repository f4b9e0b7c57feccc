#pragma once

#include "core/model/architecture.h"
#include "core/suggest/findings.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/questions/codebases.h"

#include <unordered_map>

namespace ckptscope::suggest {

/// The keys of a plan that match, and the questions about them so far. The plan has a model.
class MatchedKeys {
public:
    explicit MatchedKeys(const Plan& plan);

    const Plan& plan() const { return m_plan; }
    /// Indices into the plan's targets, ascending.
    const std::vector<size_t>& all() const { return m_all; }
    const std::vector<size_t>& ported() const { return m_ported; }

    const std::string& savedKey(const Target& target) const { return keyAfterFolds(m_plan, target); }
    /// The name must outlive this.
    const Meaning& meaningOf(std::string_view name);
    std::optional<HeadCounts> headsAt(std::string_view key) const { return m_architectures.headsAt(key); }

    /// The model's keys, and what else the rules leave in play.
    std::vector<std::string> keysInPlay() const;
    /// For just these targets, which are ascending.
    Rules rulesOn(const std::vector<size_t>& targets, const Transform& transform) const;
    Rules rulesOn(const std::vector<size_t>& targets, const Rule& kind) const;
    bool hasRule(const Target& target, std::string_view kind) const;
    /// Whether a rule has cut, joined or regrouped it.
    bool isRearranged(const Target& target) const;

    void ask(Cause cause, std::string why, std::vector<size_t> targets, std::vector<Fix> fixes);
    std::vector<Finding> takeQuestions() { return std::move(m_questions); }

private:
    const Plan& m_plan;
    Architectures m_architectures;
    std::vector<size_t> m_all;
    std::vector<size_t> m_ported;
    std::unordered_map<std::string_view, Meaning> m_meanings;
    std::vector<Finding> m_questions;
};

/// "q_proj" of its weight or its bias.
std::string_view moduleName(std::string_view key);
Fix leaving(std::string label = "Leave as it is");

/// The latest stage of a chain whose operation is one of these, going by first inputs; or null.
template <typename... Kinds>
const Stage* stageWith(const StagePtr& last)
{
    for (const Stage* stage = last.get(); stage && !stage->inputs.empty(); stage = stage->inputs[0].get()) {
        if (stage->operation && (std::holds_alternative<Kinds>(*stage->operation) || ...)) {
            return stage;
        }
    }
    return nullptr;
}

/// The questions, in the order in which their fixes build on each other.
void askAboutNumbering(MatchedKeys& keys);
void askAboutNamesakes(MatchedKeys& keys);
void askAboutSquares(MatchedKeys& keys);
void askAboutFusions(MatchedKeys& keys);
void askAboutRotary(MatchedKeys& keys);

} // namespace ckptscope::suggest
