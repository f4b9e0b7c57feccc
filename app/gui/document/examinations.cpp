#include "app/gui/document/examinations.h"

#include "core/tensor/key_path.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope::gui {
namespace {

/// The same for the same weights opened again.
std::string identityOf(const Opened& side)
{
    const Checkpoint& checkpoint = *side.checkpoint;
    return side.stamp ? fmt::format("{}\n{}\n{}\n{}\n{}", checkpoint.path(), *side.stamp,
                                    checkpoint.contents().steps.chosen, checkpoint.root(), side.options.useMasters)
                      : fmt::format("{}", fmt::ptr(&checkpoint));
}

/// One for all entries of a kind, since a run that has diverged has a NaN in every tensor.
Observation observationOf(Side side, const std::vector<const HealthEntry*>& entries)
{
    const HealthEntry& first = *entries.front();
    Observation observation{
        std::string(damageDoubt),
        fmt::format("{} is damaged{}: {}{}", side == Side::Model ? "The model's file" : "The checkpoint",
                    entries.size() > 1 ? fmt::format(" in {} places. In the first", entries.size()) : "",
                    first.file.empty() ? "" : first.file + ": ", first.text)};
    for (const HealthEntry* entry : entries) {
        if (entry->keys.empty()) { // then any weight may be affected
            observation.checkpointKeys.clear();
            break;
        }
        std::ranges::copy(entry->keys, std::back_inserter(observation.checkpointKeys));
    }
    return observation;
}

std::vector<std::string> keptAmong(const Plan& plan, std::vector<std::string> keys)
{
    std::ranges::sort(keys);
    std::vector<std::string> kept;
    for (const Target& target : plan.targets) {
        if (target.status == Status::Excluded && (keys.empty() || std::ranges::binary_search(keys, target.key))) {
            kept.push_back(target.key);
        }
    }
    return kept;
}

} // namespace

Observations Examined::observations(const Plan& plan) const
{
    Observations found;
    for (const Side side : bothSides) {
        std::map<HealthEntry::Kind, std::vector<const HealthEntry*>> byKind;
        for (const HealthEntry& entry : damage[side]) {
            byKind[entry.kind].push_back(&entry);
        }
        for (const auto& [kind, entries] : byKind) {
            Observation observation = observationOf(side, entries);
            if (side == Side::Model) {
                // The model's own values matter only where they fill in.
                observation.modelKeys = keptAmong(plan, std::exchange(observation.checkpointKeys, {}));
            }
            if (side == Side::Checkpoint || !observation.modelKeys.empty()) {
                found.push_back(std::move(observation));
            }
        }
    }
    if (failedRun) {
        found.push_back(*failedRun);
    }
    return found;
}

Examinations::Record& Examinations::recordOf(const Opened& side)
{
    Record& record = m_records[identityOf(side)];
    record.checkpoint = side.stamp ? nullptr : side.checkpoint;
    return record;
}

void Examinations::noteHealth(const Opened& side, Health health)
{
    recordOf(side).health = std::make_shared<Health>(std::move(health));
}

bool Examinations::noteDamage(const Opened& side, const HealthEntry& entry)
{
    Record& record = recordOf(side);
    return !record.health && record.seen.emplace(entry.keys, entry).second;
}

void Examinations::noteChange(const Opened& side)
{
    recordOf(side).hasChanged = true;
}

void Examinations::noteRun(const Opened& checkpoint, Rules rules, std::optional<Observation> failure)
{
    recordOf(checkpoint).runs.push_back({std::move(rules), std::move(failure)});
}

Examined Examinations::about(const PerSide<Opened>& sides, const Rules& rules) const
{
    Examined examined;
    for (const Side side : bothSides) {
        const auto found = sides[side].checkpoint ? m_records.find(identityOf(sides[side])) : m_records.end();
        if (found == m_records.end()) {
            continue;
        }
        const Record& record = found->second;
        examined.health[side] = record.health;
        examined.hasChanged[side] = record.hasChanged;
        if (record.health) {
            // The reader's faults are shown from the start, and block what they have made unreadable.
            const std::vector<std::string>& faults = sides[side].checkpoint->contents().faults;
            std::ranges::copy_if(record.health->entries, std::back_inserter(examined.damage[side]),
                                 [&faults](const HealthEntry& entry) {
                                     return entry.isProblem && std::ranges::count(faults, entry.text) == 0;
                                 });
        } else {
            std::ranges::transform(record.seen, std::back_inserter(examined.damage[side]),
                                   [](const auto& each) { return each.second; });
        }
        // A failure stands until a later run has agreed, with rules that are still there.
        for (const Run& run : side == Side::Checkpoint ? std::span(record.runs) : std::span<const Run>()) {
            if (run.failure || std::ranges::all_of(run.rules, [&rules](const Rule& rule) {
                    return std::ranges::count(rules, rule) > 0;
                })) {
                examined.failedRun = run.failure;
            }
        }
    }
    return examined;
}

Observation failureOf(const Verification& result)
{
    const std::string& module = result.mends.empty() ? result.fault->module : result.mends[0].module;
    Observation failure{std::string(failedRunDoubt), "When both models were run, their outputs differed" +
                                                         (module.empty() ? "" : ", first in " + module)};
    for (const Target& target : result.plan.targets) {
        if (isWithin(target.key, module)) {
            failure.modelKeys.push_back(target.key);
        }
    }
    return failure;
}

HealthEntry nonFiniteEntry(std::vector<std::string> keys, int64_t nans, int64_t infinities)
{
    return {HealthEntry::Kind::NonFinite, true,
            infinities == 0 ? fmt::format("{} NaN", nans) : fmt::format("{} NaN and {} Inf", nans, infinities),
            std::move(keys)};
}

} // namespace ckptscope::gui
