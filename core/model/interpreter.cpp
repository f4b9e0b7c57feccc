#include "core/model/interpreter.h"

#include "core/text/json.h"
#include "core/text/strings.h"

#include <fmt/format.h>

namespace ckptscope {

void requireBuildable(const PythonModel& model)
{
    if (std::error_code ignored; !model.folder.empty() && !is_directory(model.folder, ignored)) {
        throw systemError(model.folder, "run Python there", ENOENT);
    }
    if (model.target.ends_with(".py")) {
        throw Error(ErrorKind::BadArgument, model.target, "it needs the name of what builds the model",
                    fmt::format("Write {}:callable", model.target));
    }
    if (!trimmed(model.arguments).empty() && !parseJson(model.arguments, "the arguments").is_object()) {
        throw Error(ErrorKind::BadArgument, {}, "the arguments are not a JSON object",
                    R"(Write them like {"num_labels": 3})");
    }
}

void startPython(const PythonModel& model, std::vector<std::string> arguments,
                 const std::function<void(const std::vector<std::string>&)>& start)
{
    arguments.insert(arguments.begin(), model.interpreter.empty() ? "python" : model.interpreter);
    if (contains(arguments[0], "/")) {
        arguments[0] = std::filesystem::absolute(arguments[0]);
    }
    try {
        return start(arguments);
    } catch (const Error&) {
        if (!model.interpreter.empty()) {
            throw;
        }
    }
    arguments[0] = "python3";
    start(arguments);
}

std::vector<std::string> lastLines(std::string_view output)
{
    constexpr size_t most = 30;
    std::vector<std::string> lines;
    for (const std::string_view line : split(trimmed(output), '\n')) {
        if (!line.starts_with(R"(  File "<string>")")) { // the helper's own frames say nothing to the user
            lines.emplace_back(line);
        }
    }
    lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), most)));
    return lines;
}

std::string_view describingScript()
{
    return
#include "embedded/describe_model.py"
        ;
}

} // namespace ckptscope
