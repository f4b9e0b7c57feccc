#include "core/model/python_model.h"

#include "core/formats/config_file.h"
#include "core/formats/open.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/spec/spec.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/local_file.h"
#include "core/io/platform/process.h"
#include "core/model/interpreter.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

/// In our own spelling of dtypes, with a key to a line.
std::string tidySpec(const std::filesystem::path& path)
{
    const Json metadata = member(readJson(*openLocalFile(path)), "__metadata__");
    return specText(*openCheckpoint(path), metadata);
}

} // namespace

PythonFailure::PythonFailure(const std::string& target, int exitCode, std::vector<std::string> lines)
    : PythonFailure(target, exitCode, std::move(lines), "build the model")
{
}

PythonFailure::PythonFailure(const std::string& target, int exitCode, std::vector<std::string> lines,
                             std::string_view action)
    : Error(ErrorKind::Refused, target,
            fmt::format("Python could not {}: {}", action,
                        lines.empty() || lines.back().empty() ? fmt::format("it ended with status {}", exitCode)
                                                              : lines.back()),
            "Check the name, the arguments and the interpreter"),
      m_lines(std::move(lines))
{
}

void describePythonModel(const PythonModel& model, const std::filesystem::path& output, bool replace,
                         const std::stop_token& stop)
{
    requireBuildable(model);
    if (model.withValues && (output.extension() == ".safetensors" || output.extension() == ".json")) {
        throw Error(ErrorKind::BadArgument, output, "initial values are saved as a torch file", "End the name in .pt");
    }
    AtomicOutput result(output);
    std::vector<std::string> arguments{"-c", std::string(describingScript())};
    if (!model.className.empty()) {
        arguments.push_back("--class=" + model.className);
    }
    if (!trimmed(model.arguments).empty()) {
        arguments.push_back("--kwargs=" + model.arguments);
    }
    if (model.withValues) {
        arguments.emplace_back("--values");
    }
    const std::filesystem::path draft = absolute(result.draft());
    arguments.insert(arguments.end(), {"--", model.target, draft});

    ProcessResult ran;
    startPython(model, std::move(arguments),
                [&](const auto& command) { ran = runProcess(command, model.folder, stop); });
    if (std::error_code ignored; ran.exitCode != 0 || !exists(draft, ignored)) {
        throw PythonFailure(model.target, ran.exitCode, lastLines(ran.output));
    }
    try {
        if (model.withValues) {
            openCheckpoint(draft);
        } else {
            const std::string text = tidySpec(draft);
            remove(draft);
            OutputFile file(draft, output);
            file.write(0, std::as_bytes(std::span(text)));
            file.close(true);
        }
    } catch (const Error& error) {
        throw error.file() == draft
            ? Error(error.kind(), model.target, "the model has no tensors that can be described: " + error.cause())
            : error;
    }
    result.commit(replace, true);
}

std::vector<std::filesystem::path> inputsAtRisk(const PythonModel& model, const std::filesystem::path& output)
{
    namespace fs = std::filesystem;
    const fs::path target = model.target;
    std::error_code ignored;
    const fs::path config = fs::is_directory(target, ignored) ? target / modelConfigName : target;
    std::vector<fs::path> inputs{config, split(model.target, ':')[0]};
    if (output.extension() == ".py") {
        inputs.push_back(output);
    } else if (fs::exists(config, ignored) && isPretrainedWeightsName(output.filename().native())) {
        inputs.push_back(config.parent_path() / output.filename());
    }
    std::erase_if(inputs, [&ignored](const fs::path& input) { return !is_regular_file(input, ignored); });
    return inputs;
}

std::string_view liveModelSnippet()
{
    return
#include "embedded/live_model.txt"
        ;
}

} // namespace ckptscope
