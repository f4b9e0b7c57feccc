#pragma once

#include "core/remap/effect.h"

#include <stop_token>

/// Why a checkpoint and a model differ, and what would fix it. Reads no values.
namespace ckptscope {

enum class Cause {
    WrongRoot,
    Unrelated,
    Conflict,
    Unreadable,
    NeverSaved,
    LoraPairs,
    Float8Scales,
    Wrapper,
    Peft,
    Spelling,
    MovedScope,
    Renamed,
    Reshaped,
    Transposed,
    Fused,
    Stacked,
    Vocabulary,
    TiedHead,
    TiedApart,
    StaleBuffer,
    NewLora,
    NewHead,
    OtherDepth,
    OtherWidth,
    OtherShape,
    NotInCheckpoint,
    NotInModel,
    SecondCopy,
    Rotary,
    SquareTranspose,
    QkvLayout,
    FusedOrder,
    ShiftedNumbers,
    OtherMeaning,
    Companions,
    Reparametrized,
    Positions,
    Values,
    UnrelatedValues,
    Quantized,
    Unjoined,
};

/// As in JSON: "moved_scope".
std::string_view idOf(Cause cause);

enum class Confidence {
    Certain,
    /// The files cannot settle it. The first fix is the best guess.
    Question,
    /// Nothing is suggested, though there may be a way out.
    None,
};

struct Fix {
    /// What to do, in a few words: "Pad with the mean row".
    std::string label{};
    /// Empty to leave things as they are.
    Rules rules{};
    /// Where they go among the plan's rules; at the end if unset.
    std::optional<size_t> position{};
    /// Instead of rules, another weights root.
    std::optional<std::string> root{};
    /// The first rule lacks a number that only the user has.
    bool needsEditing = false;
    Effect effect{};

    Rules appliedTo(Rules existing) const;
};

struct Finding {
    Cause cause = Cause::NotInCheckpoint;
    Confidence confidence = Confidence::None;
    /// One plain sentence.
    std::string why{};
    /// Indices into the plan's targets and sources.
    std::vector<size_t> targets{};
    std::vector<size_t> sources{};
    /// Each stands alone: it builds on the plan's rules, and on no other fix.
    std::vector<Fix> fixes{};

    /// Of its model keys, or else of its checkpoint keys.
    Status status = Status::Missing;
    /// The keys with repeated layers folded: "adaptor.layers.{0-2}.*".
    std::string modelKeys{};
    std::string checkpointKeys{};
    /// What its first fix would feed each model key from, as a target and its sources in their order.
    std::vector<std::pair<size_t, std::vector<size_t>>> pairs{};
    /// The rule without which these keys would load.
    std::optional<size_t> blamedRule{};

    size_t size() const { return targets.empty() ? sources.size() : targets.size(); }
    /// Stays the same while rules are edited, so that an answered question need not come back.
    std::string identity() const;
};

struct Diagnosis {
    /// Every key that is unresolved is in one. A question may also be about keys that match.
    std::vector<Finding> findings{};

    /// The plan's rules with all the certain fixes, where there are several.
    struct Together {
        Rules rules;
        Effect effect;
    };
    std::optional<Together> allCertain{};
};

/// The note of each rule that answers a question starts with this.
constexpr std::string_view uncertainMark = "UNCERTAIN: ";

struct BestGuess {
    /// Here each first fix builds on those before it, and the others have only their labels.
    std::vector<Finding> suggestions{};
    /// With no fixes.
    std::vector<Finding> unexplained{};
    /// The plan's own and the suggested ones.
    Rules rules{};
};

/// False while it lacks a number that has no default.
bool isRunnable(const Fix& fix);
/// "− 30 missing", or "? 64 to check" for keys that match.
std::string headingOf(const Finding& finding);

/// Empty without a model. Throws Cancelled on a stop.
Diagnosis diagnose(const Plan& plan, const std::stop_token& stop = {});

/// Takes every certain fix, and the best guess at every question. The plan has a model.
BestGuess guessRules(const Plan& plan);

/// The notes of the rules that still stand as guesses, with their numbers.
std::vector<std::string> uncertainRuleNotes(const Rules& rules);

/// Only the questions about keys that match, which is quick.
std::vector<Finding> openQuestions(const Plan& plan);

} // namespace ckptscope
