#include "app/python/native/selecting.h"

#include "app/cli/plan_inputs.h"
#include "app/cli/remedies.h"
#include "core/export/verdict/verdict.h"
#include "core/export/verify.h"
#include "core/io/stopping.h"
#include "core/remap/decided_rules.h"
#include "core/remap/report.h"
#include "core/tensor/convert.h"
#include "core/tensor/fold.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope::python {
namespace {

using Keys = std::vector<std::string>;

template <typename Value>
std::optional<Value> optionalIn(const Json& request, const char* name)
{
    return request.contains(name) ? std::optional(request[name].get<Value>()) : std::nullopt;
}

cli::PlanInputs inputsIn(const Json& request)
{
    const auto text = [&request](const char* name) { return optionalIn<std::string>(request, name); };
    return {.checkpoint = {request.at("checkpoint"), {text("root"), text("step"), !request.value("no_masters", false)}},
            .modelPath = text("model"),
            .rules = {.files = request.value("rules", Keys()),
                      .scopeMap = text("scope_map"),
                      .excludes = text("excludes"),
                      .inlineRules = request.value("rule", Keys()),
                      .dequantize = request.value("dequantize", false),
                      .adapters = request.value("merge_lora", Keys()),
                      .loraAlpha = optionalIn<double>(request, "lora_alpha"),
                      .loraStrengths = request.value("lora_strength", std::vector<double>()),
                      .initParams = request.value("init_param", Keys())},
            .accepted = request.value("accept", Keys())};
}

Json tensorsJson(const std::vector<OutputTensor>& tensors)
{
    Json list = Json::array();
    std::unordered_map<const Recipe*, size_t> firsts;
    for (const auto& [key, tensor, dtype] : tensors) {
        const size_t first = firsts.emplace(tensor.get(), list.size()).first->second;
        list.push_back(Json::array({key, infoOf(dtype).torchName, tensor->shape(), first}));
    }
    return list;
}

/// Whatever is wrong with one tensor shows when that one is read.
Selection everythingOf(const Plan& plan)
{
    for (size_t rule = 0; rule < plan.rules.size(); ++rule) {
        if (plan.outcomes[rule].blocksExport) {
            refuseBrokenPlan(plan);
        }
    }
    Selection selection{.warnings = notesOn(plan)};
    for (const Target& target : plan.targets) {
        const Tensor tensor =
            target.tensor ? target.tensor : absentTensor(DType::Unknown, {}, Presence::Unreadable, target.reason);
        selection.tensors.push_back({target.key, tensor, tensor->nominalDType()});
    }
    return selection;
}

bool haveSameValues(const Recipe& first, const Recipe& second)
{
    const bool hasSameType = first.dtype() == second.dtype();
    const DType dtype = hasSameType ? first.dtype() : DType::F32;
    if (first.presence() != Presence::Stored || second.presence() != Presence::Stored ||
        (!hasSameType && !(isFloat(first.dtype()) && isFloat(second.dtype())))) {
        return false;
    }
    std::array<SlabConverter, 2> converters;
    const int64_t length = slabLengthOf(first, 2);
    for (int64_t start = 0; start < first.count(); start += length) {
        throwIfStopped();
        const int64_t count = std::min(length, first.count() - start);
        if (!std::ranges::equal(converters[0].read(first, start, count, dtype).bytes,
                                converters[1].read(second, start, count, dtype).bytes)) {
            return false;
        }
    }
    return true;
}

/// What a live model adds to the verdict: its ties hold whatever is loaded, and PyTorch's kinds of strictness.
class LiveFit {
public:
    explicit LiveFit(const Plan& plan) : m_plan(plan)
    {
        for (const Target& target : plan.targets) {
            if (target.status == Status::Matched) {
                const Recipe* other = std::exchange(m_loaded[target.expected.get()], target.tensor.get());
                m_areTiesEqual = m_areTiesEqual &&
                                 (!other || other == target.tensor.get() || haveSameValues(*other, *target.tensor));
            }
        }
        for (const Target& target : plan.targets) {
            if (target.status != Status::Matched) {
                (m_loaded.contains(target.expected.get()) && target.status != Status::ShapeMismatch
                     ? m_tied
                     : m_keys[target.status])
                    .push_back(target.key);
            }
        }
        for (size_t source = 0; source < plan.sources.size(); ++source) {
            if (plan.sources[source].status == Status::Unexpected && plan.sources[source].targets.empty() &&
                !plan.sources[source].folded) {
                m_keys[Status::Unexpected].push_back(plan.sourceKey(source));
            }
        }
    }

    /// Files often hold a tied weight twice.
    void settleTies(const Verdict& verdict, Decisions& decisions) const
    {
        for (const Doubt& doubt : verdict.open) {
            if (doubt.about == idOf(Cause::TiedApart) && !m_areTiesEqual && !verdict.blocker) {
                refuse("the model ties keys to which the checkpoint gives different values: " + doubt.keys,
                       "Untie them in the model, or drop the one that should not load");
            } else if (doubt.about == idOf(Cause::TiedApart)) {
                record(decisions, decide(m_plan, doubt, "Their values are the same"));
            }
        }
    }

    void refuseGaps(const Json& request)
    {
        for (const auto& [status, option, what, wayOut] :
             {std::tuple(Status::ShapeMismatch, "mismatched", "of the model would get another shape", "Add rules"),
              std::tuple(Status::Missing, "missing", "of the model would get no values", "Add rules or excludes"),
              std::tuple(Status::Unexpected, "unexpected", "of the checkpoint would not be used", "Add rules")}) {
            if (const Keys& keys = m_keys[status]; !keys.empty() && request.at(option) != "skip") {
                refuse(
                    fmt::format("{} {}: {}", counted(std::ssize(keys), "key"), what, listSome(foldedNames(keys))),
                    fmt::format(R"({}, or pass {}="skip"; ckptscope.diff shows all the differences)", wayOut, option));
            }
        }
    }

    Json json()
    {
        return {{"missing", m_keys[Status::Missing]},
                {"mismatched", m_keys[Status::ShapeMismatch]},
                {"unexpected", m_keys[Status::Unexpected]},
                {"excluded", m_keys[Status::Excluded]},
                {"tied", m_tied}};
    }

private:
    [[noreturn]] void refuse(std::string cause, std::string wayOut) const
    {
        throw Error(ErrorKind::Refused, m_plan.checkpoint->path(), std::move(cause), std::move(wayOut));
    }

    const Plan& m_plan;
    /// By the model's tensor, what loads into it.
    std::unordered_map<const Recipe*, const Recipe*> m_loaded;
    bool m_areTiesEqual = true;
    std::map<Status, Keys> m_keys;
    Keys m_tied;
};

DTypeChoice choiceIn(const Json& request)
{
    const auto& choices = cli::dtypeChoices();
    return std::map(choices.begin(), choices.end()).at(request.at("dtype"));
}

} // namespace

Json select(const Json& request, ExportJob& job)
{
    const cli::PlanInputs inputs = inputsIn(request);
    ExportOptions& options = job.options;
    const Plan plan = inputs.plan(options.decisions);
    job.inputs = {plan.checkpoint->path()};
    options.trustMasters = request.value("trust_masters", false);
    Json reply{{"summary", summaryOf(*plan.checkpoint)}};
    if (request.at("purpose") == "open") {
        job.selection = everythingOf(plan);
    } else {
        options.dtype = choiceIn(request);
        options.strict = request.at("strict");
        options.allowPartial = request.at("purpose") == "load_into" || request.value("allow_partial", false);
        inputs.accept(plan, options);
        if (request.at("purpose") == "load_into") {
            LiveFit fit(plan);
            const Verdict verdict = verdictOn(plan, options);
            if (!verdict.blocker) { // which says more than a list of keys
                fit.refuseGaps(request);
            }
            fit.settleTies(verdict, options.decisions);
            reply["keys"] = fit.json();
        }
        Cleared cleared = clearForExport(plan, options);
        reply["verdict"] = verdictJson(plan, cleared.verdict, cli::withFlags);
        job.selection = std::move(cleared.selection);
        verifySources(job, currentStop());
        options.trustMasters = true; // they have been checked now
    }
    reply["tensors"] = tensorsJson(job.selection.tensors);
    reply["warnings"] = job.selection.warnings;
    return reply;
}

} // namespace ckptscope::python
