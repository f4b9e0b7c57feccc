#include "tests/fuzz/exercise.h"

#include "core/export/export.h"
#include "core/io/crc_audit.h"
#include "core/io/error.h"
#include "core/remap/report.h"
#include "core/suggest/findings.h"
#include "core/tensor/key_tree.h"
#include "core/translate/funasr_strings.h"
#include "core/translate/markdown.h"
#include "core/translate/python_function.h"
#include "core/values/health.h"

namespace ckptscope::fuzz {
namespace {

/// A refusal of one step does not keep a user from the next.
void attempt(const std::function<void()>& step)
{
    try {
        step();
    } catch (const Error&) {
        return;
    }
}

void sample(const std::string& key, const Tensor& tensor, Samples& samples)
{
    if (!tensor || tensor->presence() != Presence::Stored) {
        return;
    }
    attempt([&] {
        const int64_t count = std::min<int64_t>(tensor->count(), 48);
        std::string bytes(2 * count * sizeOf(tensor->dtype()), '\0');
        auto* out = reinterpret_cast<std::byte*>(bytes.data());
        readSlab(*tensor, 0, count, out);
        readSlab(*tensor, tensor->count() - count, count, out + bytes.size() / 2);
        samples[key] = typeText(*tensor) + bytes;
    });
}

int64_t elementsIn(const Node& node)
{
    int64_t elements = node.tensor ? node.tensor->count() : 0;
    for (const Node& child : node.children) {
        elements += elementsIn(child);
    }
    return elements;
}

void layOut(const Plan& plan)
{
    for (const char* name : {"/absent/out.ckpt", "/absent/out.safetensors", "/absent/out"}) {
        const Wrap wrap = std::string_view(name).ends_with(".ckpt") ? Wrap::Lightning : Wrap::None;
        attempt([&] { prepareExport(plan, {.output = name, .allowPartial = true, .wrap = wrap}); });
    }
}

} // namespace

Samples exercise(const CheckpointPtr& checkpoint)
{
    Samples samples;
    CrcAudit audit;
    for (const auto& [key, tensor] : checkpoint->weights()) {
        const CrcAudit::Listening listening(audit);
        sample(key, tensor, samples);
    }
    attempt([&] { audit.damagedFiles(); });
    summaryOf(*checkpoint);
    const KeyTree tree(checkpoint->weights());
    const Plan plan = makePlan(checkpoint, nullptr, {});
    notesOn(plan);
    layOut(plan);
    // A check opens every inner archive again, which would take most of the fuzzer's time.
    if (checkpoint->contents().innerArchives.size() < 40 &&
        elementsIn(loaded(checkpoint->contents().tree)) < 1'000'000) {
        attempt([&] { checkHealth(*checkpoint); });
    }
    return checkpoint->contents().faults.empty() ? samples : Samples();
}

Samples exercise(const Plan& plan)
{
    Samples samples;
    for (const Target& target : plan.targets) {
        sample(target.key, target.tensor, samples);
        if (target.stage) {
            chainLines(plan, *target.stage);
        }
    }
    groupDifferences(plan);
    try {
        markdownReport(plan, diagnose(plan));
    } catch (const Error& error) {
        throw std::logic_error(std::string("every plan can be explained, but: ") + error.what());
    }
    layOut(plan);
    attempt([&] { pythonFunction(plan); });
    attempt([&] { toFunAsr(plan); });
    return samples;
}

} // namespace ckptscope::fuzz
