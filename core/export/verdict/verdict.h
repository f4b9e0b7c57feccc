#pragma once

#include "core/export/verdict/doubts.h"
#include "core/io/error.h"
#include "core/suggest/findings.h"
#include "core/text/json.h"

/// Whether a Plan can be exported, and how far the result can be trusted. Front ends only show it, and export obeys it.
namespace ckptscope {

/// What is known to fit, from the least to the most.
enum class Evidence : uint8_t {
    None,
    /// The name and the shape are the model's.
    Names,
    /// On an example pair, these rules give the model's tensor.
    Values,
    /// Both models, run on the same inputs, agree.
    Outputs,
};

enum class Standing : uint8_t { Blocked, Doubtful, Clear };

struct Verdict {
    /// The first thing that stops an export with these options.
    std::optional<Error> blocker{};
    Doubts open{};
    /// Those that a decision has closed.
    Doubts decided{};
    /// Those that values have closed.
    Doubts proven{};
    /// Decisions on a doubt that is open again, since the rules or the keys have changed.
    Decisions lapsed{};
    /// Parallel to the plan's targets.
    std::vector<Evidence> evidence{};
    /// Model keys that the output would lack.
    std::vector<std::string> leftOut{};

    Standing standing() const;
    /// The open or closed doubt of this id. Throws an Error that lists the open ones if there is none.
    const Doubt& doubt(std::string_view id) const;
    /// The open doubt that a question about matched keys stands for, or null.
    const Doubt* doubtFor(const Finding& question) const;
    /// By a decision, or by values.
    bool hasDecided(const Finding& question) const;
};

/// Reads no values.
Verdict verdictOn(const Plan& plan, const ExportOptions& options);
/// The same under the options with which the plan would export as it stands.
Verdict verdictAsItStands(const Plan& plan, const Decisions& decisions, const Observations& observations = {});

struct Cleared {
    /// Its warnings end with the open doubts.
    Selection selection;
    Verdict verdict;
};
/// Throws what blocks the export, and with `strict` any open doubt.
Cleared clearForExport(const Plan& plan, const ExportOptions& options);

/// Adds the proof unless the plan has no doubt with it or without, so that a simple rules file stays simple.
Decisions withUsefulProof(const Plan& plan, Decisions decisions, const std::optional<Decision>& proof);

/// The decision that closes this doubt for as long as its keys, and the rules that make them, stay as they are.
Decision decide(const Plan& plan, const Doubt& doubt, std::string answer = "Accepted as it is");

/// The notes or warnings less those that are doubts, and with one for each lapsed decision.
std::vector<std::string> notesBeside(const Verdict& verdict, std::vector<std::string> notes);
/// "No doubt is open", "2 doubts are open".
std::string openCountText(const Verdict& verdict);
/// The same, or "Export is blocked".
std::string standingText(const Verdict& verdict);
/// "rotary, names_only".
std::string idsOf(const Doubts& doubts);
std::string_view idOf(Evidence evidence);
Json verdictJson(const Plan& plan, const Verdict& verdict, RemedyWording wording);

} // namespace ckptscope
