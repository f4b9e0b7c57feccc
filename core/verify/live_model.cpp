#include "core/verify/live_model.h"

#include "core/export/export.h"
#include "core/formats/open.h"
#include "core/io/platform/atomic_output.h"
#include "core/model/interpreter.h"
#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::verify {
namespace {

constexpr std::string_view runningScript =
#include "embedded/run_model.py"
    ;
constexpr std::string_view activationsScript =
#include "embedded/activations.py"
    ;
constexpr std::string_view usageScript =
#include "embedded/weight_usage.py"
    ;
constexpr std::string_view inputsScript =
#include "embedded/make_inputs.py"
    ;

} // namespace

LiveModel::LiveModel(const PythonModel& model, const VerifyRequest& request, const TemporaryFolder& scratch)
    : m_target(model.target), m_weights(scratch / "weights.pt"), m_request(request)
{
    for (const auto& [name, text] :
         {std::pair("run_model.py", runningScript), std::pair("activations.py", activationsScript),
          std::pair("make_inputs.py", inputsScript), std::pair("weight_usage.py", usageScript),
          std::pair("describe_model.py", describingScript())}) {
        writeFileAtomically(scratch / name, std::string(text), true);
    }
    if (!request.host) {
        startPython(model, {scratch / "run_model.py"},
                    [&](const auto& command) { m_python.emplace(command, model.folder); });
    }
    const std::filesystem::path spec = scratch / "spec.json";
    m_built = ask({{"step", "build"},
                   {"target", model.target},
                   {"class_name", model.className},
                   {"arguments", trimmed(model.arguments).empty() ? Json::object() : parseJson(model.arguments, {})},
                   {"device", request.device},
                   {"spec", spec.string()}},
                  "build the model");
    m_spec = openCheckpoint(spec);
}

void LiveModel::load(const std::vector<NamedTensor>& tensors)
{
    if (tensors.empty()) {
        return;
    }
    auto contents = std::make_shared<Contents>(Contents{.tree = dictNode(), .weightsRoot = ""});
    for (const auto& [key, tensor] : tensors) {
        contents->tree.children.push_back(tensorNode(key, tensor));
    }
    const Plan plain = makePlan(std::make_shared<Checkpoint>(std::move(contents), std::nullopt), nullptr, {});
    // What a rule has computed must not be rounded back to its stored type.
    const bool isComputed = std::ranges::any_of(
        tensors, [](const NamedTensor& each) { return each.tensor->dtype() != each.tensor->nominalDType(); });
    runExport(prepareExport(plain, {.output = m_weights,
                                    .dtype = isComputed ? DTypeChoice::Fp32 : DTypeChoice::Keep,
                                    .ifExists = IfExists::Replace,
                                    .sync = false}),
              {}, m_request.stop);
    ask({{"step", "load"}, {"path", m_weights.string()}}, "load the weights");
}

Json LiveModel::ask(const Json& step, std::string_view action)
{
    if (m_request.host) {
        return parseJson(m_request.host(m_target, inlineJson(step)), m_target);
    }
    const auto answer = m_python->ask(inlineJson(step), m_request.stop);
    if (!answer) {
        throw PythonFailure(m_target, m_python->result().exitCode, lastLines(m_python->result().output), action);
    }
    return parseJson(*answer, m_target);
}

} // namespace ckptscope::verify
