#pragma once

#include "core/io/error.h"

#include <filesystem>
#include <stop_token>
#include <vector>

/// The one place where Python runs: the user's own model code, in their own interpreter, because they asked.
namespace ckptscope {

struct PythonModel {
    /// "package.module:callable", "file.py:callable", or a Hugging Face config: a file, a folder or a Hub name.
    std::string target{};
    /// For a config; its first architecture if empty.
    std::string className{};
    /// A JSON object of arguments for the callable, or of settings for the config. May be empty.
    std::string arguments{};
    /// If empty, `python` where the PATH has one, or else `python3`.
    std::string interpreter{};
    /// Where Python runs, and finds modules; the current folder if empty.
    std::filesystem::path folder{};
    /// Builds it for real and saves its initial values as a torch file, instead of a spec.
    bool withValues = false;
};

class PythonFailure : public Error {
public:
    PythonFailure(const std::string& target, int exitCode, std::vector<std::string> lines);
    /// `action` is what failed, such as "run the model".
    PythonFailure(const std::string& target, int exitCode, std::vector<std::string> lines, std::string_view action);

    /// The end of what Python printed, with its traceback.
    const std::vector<std::string>& lines() const { return m_lines; }

private:
    std::vector<std::string> m_lines;
};

/// Writes `output` only when all went well. Throws a PythonFailure, another Error, or Cancelled.
void describePythonModel(const PythonModel& model, const std::filesystem::path& output, bool replace,
                         const std::stop_token& stop = {});

/// What `output` must not replace: the code or config that is named, and the weights beside a config. Which modules
/// Python will import is not known, so any Python file counts.
std::vector<std::filesystem::path> inputsAtRisk(const PythonModel& model, const std::filesystem::path& output);

/// A few lines that write the spec of a model that is already running.
std::string_view liveModelSnippet();

} // namespace ckptscope
