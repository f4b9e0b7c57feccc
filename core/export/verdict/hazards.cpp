// Weights that are written, but not in step with their companions.

#include "core/export/verdict/hazards.h"

#include "core/export/verdict/doubts.h"
#include "core/io/arena_map.h"
#include "core/io/error.h"
#include "core/remap/companions.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

class CompanionChecks {
public:
    CompanionChecks(const Plan& plan, const Selection& written)
        : m_plan(plan), m_saved(plan.checkpoint->weights()), m_writtenAs(written.tensors.size())
    {
        for (const OutputTensor& output : written.tensors) {
            if (output.dtype != output.tensor->dtype()) {
                m_writtenAs.emplace(output.tensor.get(), output.dtype);
            }
        }
        for (size_t index = 0; index < plan.targets.size(); ++index) {
            if (const Target& target = plan.targets[index];
                target.status == Status::Matched && !target.sources.empty()) {
                checkType(index);
                checkCompanionsOf(index);
            }
        }
        checkFilled(written.filled);
    }

    Doubts take() { return std::move(m_doubts); }

private:
    void note(const char* why, size_t target)
    {
        auto doubt = std::ranges::find(m_doubts, why, &Doubt::why);
        if (doubt == m_doubts.end()) {
            doubt = m_doubts.insert(doubt, {"companion", why});
        }
        if (doubt->targets.empty() || doubt->targets.back() != target) {
            doubt->targets.push_back(target);
        }
    }

    DType writtenType(const Target& target) const
    {
        const auto found = m_writtenAs.find(target.tensor.get());
        return found == m_writtenAs.end() ? target.tensor->dtype() : found->second;
    }

    void checkType(size_t index)
    {
        const Target& target = m_plan.targets[index];
        if (target.expected && isFloat(target.expected->dtype()) && !isFloat(target.tensor->dtype()) &&
            !isComplex(target.tensor->dtype()) &&
            (target.key.ends_with("weight") || !m_saved.of(target.sources[0]).empty())) {
            note("These weights are integers where the model has floats; if they are quantized, their scales are not "
                 "applied",
                 index);
        }
        const bool isWidened = writtenType(target) != target.tensor->dtype() ||
                               (target.expected && target.expected->dtype() != target.tensor->dtype());
        if (isFloat8(target.tensor->dtype()) && isWidened && target.tensor->shape().size() >= 2 &&
            lastSegment(target.key) == "weight" && !m_saved.neededBy(target.sources[0], CompanionKind::Quantization)) {
            note("These weights are float8, and no scales were found beside them; if they have scales elsewhere, those "
                 "are not applied",
                 index);
        }
        const bool isFolded =
            std::ranges::any_of(target.sources, [this](size_t each) { return m_plan.sources[each].folded; });
        if (isParametrized(m_plan.sourceKey(target.sources[0])) && lastSegment(target.key) == "weight" && !isFolded) {
            note("These tensors are the inputs from which a parametrization computes the weight, and not the weight "
                 "itself",
                 index);
        }
    }

    void checkCompanionsOf(size_t index)
    {
        const Target& target = m_plan.targets[index];
        const size_t source = target.sources[0];
        if (const Companion* own = m_saved.at(source); own && own->isNeeded() && own->kind != CompanionKind::Adapter) {
            if (!isExported(m_plan, *own->weight)) {
                note("These belong to weights of the checkpoint that do not load", index);
            } else if (isFloat(target.tensor->dtype()) &&
                       sizeOf(writtenType(target)) < sizeOf(target.tensor->dtype()) &&
                       own->kind == CompanionKind::Quantization) {
                note("These scales are rounded to fewer bits, which changes every weight that they scale", index);
            }
        }
        for (const size_t other : m_saved.of(source)) {
            const Companion& companion = *m_saved.at(other);
            const SourceFate& fate = m_plan.sources[other];
            if (!companion.isNeeded() || companion.kind == CompanionKind::Adapter || fate.folded) {
                continue;
            }
            if (fate.dropped) {
                note("A rule drops the scales, gains or masks without which these are not the true weights", index);
            } else if (isFloat8(target.tensor->dtype()) &&
                       target.tensor != m_plan.checkpoint->weights()[source].tensor) {
                note("Rules rearrange these float8 weights without their scales applied; dequantize first, unless the "
                     "scales are rearranged in the same way",
                     index);
            } else if (isFloat8(target.tensor->dtype()) && writtenType(target) != target.tensor->dtype()) {
                note("These float8 weights have scale tensors, which a cast does not apply, so they are not the true "
                     "weights",
                     index);
            }
        }
    }

    /// A scale belongs to one particular weight, so it cannot come from another file than that weight.
    void checkFilled(const std::vector<std::string>& filled)
    {
        if (filled.empty()) {
            return;
        }
        const std::unordered_set<std::string_view> keys(filled.begin(), filled.end());
        const Companions expected(m_plan.model->weights());
        for (const auto& [index, companion] : expected.all()) {
            if (companion.isNeeded() && companion.kind != CompanionKind::Adapter &&
                keys.contains(m_plan.targets[index].key) &&
                m_plan.targets[*companion.weight].status == Status::Matched) {
                note("These scales, gains or masks are filled in from another file, so they do not fit their weights, "
                     "which come from the checkpoint",
                     index);
            }
        }
    }

    const Plan& m_plan;
    Companions m_saved;
    ArenaMap<const Recipe*, DType> m_writtenAs;
    Doubts m_doubts;
};

} // namespace

bool isExported(const Plan& plan, size_t source)
{
    return std::ranges::any_of(plan.sources[source].targets,
                               [&plan](size_t target) { return plan.targets[target].status == Status::Matched; });
}

Doubts companionDoubts(const Plan& plan, const Selection& written)
{
    return CompanionChecks(plan, written).take();
}

void refuseCastOfCodes(const Plan& plan, const ExportOptions& options, const Selection& written)
{
    const Companions companions(written.tensors);
    for (const auto& [index, companion] : companions.all()) {
        if (companion.kind != CompanionKind::Quantization || !companion.isNeeded()) {
            continue;
        }
        const auto& [key, codes, dtype] = written.tensors[*companion.weight];
        const bool isChanged = dtype != codes->dtype() || (options.roundToBf16 && dtype == DType::F32);
        if (isChanged && !isFloat8(codes->dtype())) {
            throw Error(
                ErrorKind::Refused, plan.checkpoint->path(),
                fmt::format("'{}' holds packed codes and not {} numbers, as '{}' shows, so a cast would ruin it", key,
                            shortName(codes->dtype()), written.tensors[index].key),
                Remedy::KeepTypes);
        }
    }
}

std::vector<std::string> valueWarnings(const Plan& plan, const ExportOptions& /*options*/, const Selection& selection)
{
    std::vector<std::string> warnings;
    for (Doubts doubts : {companionDoubts(plan, selection), leftBehindDoubts(plan)}) {
        for (Doubt& doubt : doubts) {
            nameKeys(plan, doubt);
            warnings.push_back(doubt.text());
        }
    }
    return warnings;
}

} // namespace ckptscope
