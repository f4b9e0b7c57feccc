#pragma once

#include "app/gui/document/comparison.h"
#include "core/export/verdict/doubts.h"
#include "core/values/health.h"
#include "core/verify/verification.h"

#include <map>

namespace ckptscope::gui {

/// What is known of the open files beyond their names and shapes.
struct Examined {
    /// Null until that side has been checked for damage.
    PerSide<std::shared_ptr<const Health>> health{};
    /// The problems that the check has found, or without one, those that were seen in passing.
    PerSide<std::vector<HealthEntry>> damage{};
    std::optional<Observation> failedRun{};
    /// On disk, since it was opened.
    PerSide<bool> hasChanged{};

    /// All of it that speaks against an export.
    Observations observations(const Plan& plan) const;
};

/// Remembers what reading and running the weights has shown. It is about the files, so undo does not take it back.
class Examinations {
public:
    void noteHealth(const Opened& side, Health health);
    /// Returns whether that is news.
    bool noteDamage(const Opened& side, const HealthEntry& entry);
    void noteChange(const Opened& side);
    /// `failure` is unset if the outputs agreed.
    void noteRun(const Opened& checkpoint, Rules rules, std::optional<Observation> failure);

    Examined about(const PerSide<Opened>& sides, const Rules& rules) const;

private:
    struct Run {
        Rules rules;
        std::optional<Observation> failure;
    };
    struct Record {
        /// Kept, since a checkpoint that is not on disk is known by its address.
        CheckpointPtr checkpoint{};
        std::shared_ptr<const Health> health{};
        std::map<std::vector<std::string>, HealthEntry> seen{};
        std::vector<Run> runs{};
        bool hasChanged = false;
    };

    Record& recordOf(const Opened& side);

    std::map<std::string, Record> m_records;
};

/// The damage that a comparison of values, or a look at one tensor, comes across.
HealthEntry nonFiniteEntry(std::vector<std::string> keys, int64_t nans, int64_t infinities);

/// Of a run whose outputs differed under the rules that it started with.
Observation failureOf(const Verification& result);

constexpr std::string_view damageDoubt = "damaged";
constexpr std::string_view failedRunDoubt = "outputs_differ";

inline bool isObserved(const Doubt& doubt)
{
    return doubt.about == damageDoubt || doubt.about == failedRunDoubt;
}

} // namespace ckptscope::gui
