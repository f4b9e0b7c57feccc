#pragma once

#include "core/model/python_model.h"

#include <functional>

/// What all runs of the user's Python share.
namespace ckptscope {

/// Throws an Error for a mistake in the target, its arguments or its folder.
void requireBuildable(const PythonModel& model);
/// Calls `start` with the interpreter and these arguments. Unless one is named, that is python, or else python3.
void startPython(const PythonModel& model, std::vector<std::string> arguments,
                 const std::function<void(const std::vector<std::string>&)>& start);
/// The end of what Python printed.
std::vector<std::string> lastLines(std::string_view output);
/// The text of describe_model.py.
std::string_view describingScript();

} // namespace ckptscope
