#include "core/export/selection.h"

#include "core/export/choice.h"
#include "core/export/verdict/doubts.h"
#include "core/export/verdict/hazards.h"
#include "core/io/error.h"
#include "core/model/model.h"
#include "core/remap/feeders.h"
#include "core/remap/report.h"
#include "core/tensor/codes.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope {
namespace {

WayOut wayPastUnreadable(const Target& target, const Checkpoint& checkpoint)
{
    if (isEncoded(*target.tensor)) {
        return Remedy::Dequantize;
    }
    const auto isUnreadable = [&checkpoint](size_t source) {
        return checkpoint.weights()[source].tensor->presence() == Presence::Unreadable;
    };
    if (target.tensor->presence() == Presence::Unreadable && std::ranges::none_of(target.sources, isUnreadable)) {
        return WayOut("Correct that rule, or narrow its pattern");
    }
    const Contents& contents = checkpoint.contents();
    const WayOut copies = contents.hasOnlySoundCopies ? Remedy::TakeCopies : WayOut();
    if (contents.faults.empty()) { // no file is at fault, and the reason says what else would do
        return copies.then("To export the rest, leave them out with a drop rule");
    }
    return contents.hasOnlySoundCopies
               ? WayOut("Fetch or save the checkpoint again").then(copies)
               : WayOut("Fetch or save the checkpoint again, or leave them out with a drop rule");
}

/// "2 missing (a, b); 1 wrong shape (c)".
std::string listByStatus(const std::vector<const Target*>& targets)
{
    std::vector<std::string> parts;
    for (const Status status : allStatuses) {
        std::vector<std::string> keys;
        for (const Target* target : targets) {
            if (target->status == status) {
                keys.push_back(target->key);
            }
        }
        if (!keys.empty()) {
            parts.push_back(fmt::format("{} {} ({})", keys.size(), namesOf(status).label, listSome(keys, 3)));
        }
    }
    return fmt::format("{}", fmt::join(parts, "; "));
}

class Selector {
public:
    Selector(const Plan& plan, const ExportOptions& options) : m_plan(plan), m_options(options)
    {
        for (const CheckpointPtr& donor : options.fill) {
            m_selection.donors.push_back({donor->path()});
            auto& byKey = m_donors.emplace_back();
            for (const auto& [key, tensor] : donor->weights()) {
                // Two tensors under one key supply nothing.
                byKey[key] = byKey.contains(key) ? nullptr : tensor;
            }
            for (const ExtraState& entry : donor->extraState()) {
                byKey.emplace(entry.key, entry.tensor);
            }
        }
        for (const Target& target : plan.targets) {
            if (target.status == Status::Matched && target.expected && !options.fill.empty()) {
                m_loadedInto[target.expected.get()] = &target;
            }
        }
    }

    Selection run()
    {
        refuseUnusableInput();
        m_selection.warnings = m_plan.checkpoint->warnings();
        std::ranges::move(ruleNotes(m_plan), std::back_inserter(m_selection.warnings));
        if (isFromError(m_plan.model)) {
            std::ranges::copy(m_plan.model->warnings(), std::back_inserter(m_selection.warnings));
        }

        m_selection.tensors.reserve(m_plan.targets.size() + m_plan.extraState.size());
        for (size_t position = 0; position < m_plan.targets.size(); ++position) {
            addExtraStateBefore(position);
            addTarget(m_plan.targets[position]);
        }
        addExtraStateBefore(m_plan.targets.size());
        refuseGaps();
        for (const Feeder& feeder : feedersOf(m_plan)) {
            Share& share = m_selection.shares.emplace_back(Share{feeder.name, feeder.path, feeder.text()});
            std::ranges::for_each(feeder.targets,
                                  [&](size_t target) { share.keys.push_back(m_plan.targets[target].key); });
        }
        for (size_t source = 0; source < m_plan.sources.size(); ++source) {
            if (!isExported(m_plan, source)) {
                m_selection.leftBehind.push_back(m_plan.sourceKey(source));
            }
        }
        refuseStrandedFactors(m_plan);
        refuseCastOfCodes(m_plan, m_options, m_selection);
        for (const CheckpointPtr& donor : m_options.fill) {
            refuseStrandedFactors(*donor, m_selection.tensors);
        }
        for (const auto& [path, keys] : m_selection.donors) {
            if (keys == 0) {
                m_selection.warnings.push_back(fmt::format(
                    "No key was filled in from {}: it has none that was still needed, by name and shape", path));
            }
        }
        warn(m_tied, "Took the values of a key that the model ties to them, since loading others would overwrite it");
        warn(m_neverSaved, "Left out, because the values were never saved");
        warn(m_lostExtraState,
             "Left out, though strict loading expects them: only extra state that is a tensor is carried");
        warn(keysOfType(DType::F4x2),
             "Packed 4-bit floats are written as they are, since PyTorch has no cast for them");
        return std::move(m_selection);
    }

private:
    [[noreturn]] void refuse(std::string cause, auto wayOut) const
    {
        throw Error(ErrorKind::Refused, m_plan.checkpoint->path(), std::move(cause), std::move(wayOut));
    }

    void refuseUnusableInput() const
    {
        for (size_t rule = 0; rule < m_plan.rules.size(); ++rule) {
            if (m_plan.outcomes[rule].blocksExport) {
                refuse(
                    fmt::format("rule {} ({}) cannot apply: {}", rule + 1, kindName(m_plan.rules[rule]),
                                m_plan.outcomes[rule].problem),
                    kindName(m_plan.rules[rule]) == "average"
                        ? "Give checkpoints of one model; rules above the average can drop or dequantize what differs"
                        : "Correct the rule, or remove it to export without it");
            }
        }
        refuseUnplacedSources(m_plan);
        refuseCodesBesideFloats(m_plan);
        for (const Target& target : m_plan.targets) {
            if (target.status == Status::Conflict) {
                std::vector<std::string> keys;
                std::ranges::transform(target.sources, std::back_inserter(keys),
                                       [this](size_t source) { return m_plan.sourceKey(source); });
                refuse(fmt::format("{} in conflict, first '{}': {} ({})", counted(m_plan.keys[Status::Conflict], "key"),
                                   target.key, target.reason, listSome(keys)),
                       target.rules.empty()
                           ? "The file spells this key in two ways; choose a narrower root"
                           : "Drop one of them, or change the rule so that it renames only one or replaces the other");
            }
            if (target.status == Status::Unreadable) {
                refuse(fmt::format("{} cannot be read, first '{}': {}",
                                   counted(m_plan.keys[Status::Unreadable], "tensor"), target.key, target.reason),
                       wayPastUnreadable(target, *m_plan.checkpoint));
            }
            if (target.status == Status::Matched && target.tensor->presence() == Presence::NamesOnly) {
                if (m_plan.checkpoint->hasValues()) {
                    refuse(fmt::format("'{}' takes rows from the model, which has only names and shapes", target.key),
                           "Give a model with values, or pad with zeros or the mean");
                }
                refuse("a model spec has no values to export", "Export from the checkpoint that it describes");
            }
        }
        if (m_plan.keys[Status::Matched] == 0 && m_plan.model) {
            const std::vector<std::string> notes = ruleNotes(m_plan);
            refuse("nothing would come from the checkpoint: none of its keys matches the model" +
                       (notes.empty() ? "" : ". " + notes[0]),
                   WayOut(Remedy::ShowDifferences).then("Check the root, and add rules"));
        }
        if (m_plan.keys[Status::Matched] == 0) {
            refuse("nothing would be exported: there are no tensors with values",
                   WayOut(Remedy::ListEverything).then("Check the root and any drop rules"));
        }
        for (const CheckpointPtr& donor : m_options.fill) {
            if (!donor->hasValues()) {
                throw Error(ErrorKind::Refused, donor->path(), "it has no values to fill from, only names and shapes",
                            Remedy::FillWithValues);
            }
        }
    }

    void refuseGaps() const
    {
        if (!m_unresolved.empty() && !m_options.allowPartial) {
            refuse(fmt::format("{} of the model would have no values{}: {}", counted(std::ssize(m_unresolved), "key"),
                               m_options.fill.empty() ? "" : ", even after filling", listByStatus(m_unresolved)),
                   Remedy::FillOrLeaveOut);
        }
    }

    void addTarget(const Target& target)
    {
        if (target.status == Status::Matched) {
            add(target, target.tensor);
            ++m_selection.fromCheckpoint;
        } else if (!m_plan.model) {
            m_neverSaved.push_back(target.key);
        } else if (const auto twin = m_loadedInto.find(target.expected.get()); twin != m_loadedInto.end()) {
            add(target, twin->second->tensor);
            m_tied.push_back(target.key);
            m_selection.filled.push_back(target.key);
        } else if (const Tensor donated = donation(target.key, target.expected.get())) {
            add(target, donated);
            m_selection.filled.push_back(target.key);
        } else {
            m_unresolved.push_back(&target);
            m_selection.leftOut.push_back(target.key);
        }
    }

    void addExtraStateBefore(size_t position)
    {
        for (; m_nextExtra < m_plan.extraState.size(); ++m_nextExtra) {
            const ExtraState& wanted = m_plan.model->extraState()[m_nextExtra];
            if (wanted.position > position) {
                return;
            }
            const Tensor& saved = m_plan.extraState[m_nextExtra];
            const Tensor tensor =
                saved && saved->presence() == Presence::Stored ? saved : donation(wanted.key, nullptr);
            if (tensor) {
                m_selection.tensors.push_back({wanted.key, tensor, tensor->dtype()});
            } else {
                m_lostExtraState.push_back(wanted.key);
            }
        }
    }

    Tensor donation(const std::string& key, const Recipe* expected)
    {
        for (size_t donor = 0; donor < m_donors.size(); ++donor) {
            const auto found = m_donors[donor].find(key);
            const Tensor tensor = found == m_donors[donor].end() ? nullptr : found->second;
            if (tensor && tensor->presence() == Presence::Stored && (!expected || expected->admits(tensor->shape()))) {
                ++m_selection.donors[donor].keys;
                return tensor;
            }
        }
        return nullptr;
    }

    void add(const Target& target, const Tensor& tensor)
    {
        m_selection.tensors.push_back({target.key, tensor, writtenType(target, *tensor)});
    }

    DType writtenType(const Target& target, const Recipe& tensor) const
    {
        const DType stored = tensor.dtype();
        if (!isFloat(stored)) {
            return stored;
        }
        switch (m_options.dtype) {
        case DTypeChoice::Fp32: return DType::F32;
        case DTypeChoice::Bf16: return DType::BF16;
        case DTypeChoice::Fp16: return DType::F16;
        case DTypeChoice::Keep: return tensor.nominalDType();
        case DTypeChoice::Model: break;
        }
        if (!target.expected->hasShape()) {
            refuse(fmt::format("the error does not give the dtype of '{}'", target.key), Remedy::ChooseOtherType);
        }
        const DType wanted = target.expected->dtype();
        if (wanted != stored && (!isFloat(wanted) || isFloat8(wanted))) {
            refuse(fmt::format("'{}' is {} in the model, and a plain cast from {} would ruin its values", target.key,
                               shortName(wanted), shortName(stored)),
                   WayOut(Remedy::ChooseOtherType).then("Quantize in the model's own code"));
        }
        return wanted;
    }

    std::vector<std::string> keysOfType(DType dtype) const
    {
        std::vector<std::string> keys;
        for (const OutputTensor& output : m_selection.tensors) {
            if (output.dtype == dtype) {
                keys.push_back(output.key);
            }
        }
        return keys;
    }

    void warn(const std::vector<std::string>& keys, std::string_view what)
    {
        if (!keys.empty()) {
            m_selection.warnings.push_back(fmt::format("{}: {}", what, listSome(keys)));
        }
    }

    const Plan& m_plan;
    const ExportOptions& m_options;
    std::vector<std::unordered_map<std::string_view, Tensor>> m_donors;
    /// By the model's tensor, which tied keys share. Empty unless keys are filled in.
    std::unordered_map<const Recipe*, const Target*> m_loadedInto;

    Selection m_selection;
    size_t m_nextExtra = 0;
    std::vector<const Target*> m_unresolved;
    std::vector<std::string> m_tied;
    std::vector<std::string> m_neverSaved;
    std::vector<std::string> m_lostExtraState;
};

} // namespace

Selection chooseTensors(const Plan& plan, const ExportOptions& options)
{
    if (!plan.model && (options.dtype == DTypeChoice::Model || !options.fill.empty())) {
        throw Error(
            ErrorKind::BadArgument, {},
            fmt::format("{} needs a model", options.fill.empty() ? "taking the model's types" : "filling in keys"),
            Remedy::GiveModel);
    }
    return Selector(plan, options).run();
}

ExportOptions optionsAsItStands(const Plan& plan)
{
    ExportOptions options;
    // Keeping a key already says where its values should come from. A missing one needs a decision.
    const bool keepsSome = std::ranges::count(plan.targets, Status::Excluded, &Target::status) > 0;
    if (keepsSome && std::ranges::none_of(plan.targets, isProblem, &Target::status)) {
        options.allowPartial = !plan.model->hasValues();
        options.fill.assign(options.allowPartial ? 0 : 1, plan.model);
    }
    return options;
}

std::unordered_set<const Recipe*> recipesOf(const std::vector<OutputTensor>& tensors)
{
    std::unordered_set<const Recipe*> recipes;
    for (const OutputTensor& output : tensors) {
        recipes.insert(output.tensor.get());
    }
    return recipes;
}

} // namespace ckptscope
