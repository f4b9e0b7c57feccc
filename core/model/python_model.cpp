#include "core/model/python_model.h"

#include "core/formats/config_file.h"
#include "core/formats/open.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/spec/spec.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/local_file.h"
#include "core/io/platform/process.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

constexpr std::string_view helperScript =
#include "embedded/describe_model.py"
    ;

ProcessResult runPython(const PythonModel& model, std::vector<std::string> arguments, const std::stop_token& stop)
{
    arguments.insert(arguments.begin(), model.interpreter.empty() ? "python" : model.interpreter);
    if (contains(arguments[0], "/")) {
        arguments[0] = std::filesystem::absolute(arguments[0]);
    }
    try {
        return runProcess(arguments, model.folder, stop);
    } catch (const Error&) {
        if (!model.interpreter.empty()) {
            throw;
        }
    }
    arguments[0] = "python3";
    return runProcess(arguments, model.folder, stop);
}

/// The helper's own frames say nothing to the user.
std::vector<std::string> lastLines(std::string_view output)
{
    constexpr size_t most = 30;
    std::vector<std::string> lines;
    for (const std::string_view line : split(trimmed(output), '\n')) {
        if (!line.starts_with(R"(  File "<string>")")) {
            lines.emplace_back(line);
        }
    }
    lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), most)));
    return lines;
}

/// In our own spelling of dtypes, with a key to a line.
std::string tidySpec(const std::filesystem::path& path)
{
    const Json metadata = member(readJson(*openLocalFile(path)), "__metadata__");
    return specText(*openCheckpoint(path), metadata);
}

} // namespace

PythonFailure::PythonFailure(const std::string& target, int exitCode, std::vector<std::string> lines)
    : Error(ErrorKind::Refused, target,
            fmt::format("Python could not build the model: {}", lines.empty() || lines.back().empty()
                                                                    ? fmt::format("it ended with status {}", exitCode)
                                                                    : lines.back()),
            "Check the name, the arguments and the interpreter"),
      m_lines(std::move(lines))
{
}

void describePythonModel(const PythonModel& model, const std::filesystem::path& output, bool replace,
                         const std::stop_token& stop)
{
    if (std::error_code ignored; !model.folder.empty() && !is_directory(model.folder, ignored)) {
        throw systemError(model.folder, "run Python there", ENOENT);
    }
    if (model.target.ends_with(".py")) {
        throw Error(ErrorKind::BadArgument, model.target, "it needs the name of what builds the model",
                    fmt::format("Write {}:callable", model.target));
    }
    if (model.withValues && (output.extension() == ".safetensors" || output.extension() == ".json")) {
        throw Error(ErrorKind::BadArgument, output, "initial values are saved as a torch file", "End the name in .pt");
    }
    AtomicOutput result(output);
    std::vector<std::string> arguments{"-c", std::string(helperScript)};
    if (!model.className.empty()) {
        arguments.push_back("--class=" + model.className);
    }
    if (!trimmed(model.arguments).empty()) {
        if (!parseJson(model.arguments, "the arguments").is_object()) {
            throw Error(ErrorKind::BadArgument, {}, "the arguments are not a JSON object",
                        R"(Write them like {"num_labels": 3})");
        }
        arguments.push_back("--kwargs=" + model.arguments);
    }
    if (model.withValues) {
        arguments.emplace_back("--values");
    }
    const std::filesystem::path draft = absolute(result.draft());
    arguments.insert(arguments.end(), {"--", model.target, draft});

    const ProcessResult ran = runPython(model, std::move(arguments), stop);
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
