#pragma once

#include "../checks.h"
#include "core/translate/funasr_strings.h"
#include "core/translate/looped_code.h"
#include "core/translate/markdown.h"
#include "core/translate/python_function.h"
#include "core/translate/python_helpers.h"
#include "core/translate/shell_command.h"

namespace ckptscope {

inline void checkTranslate()
{
    // funasr_strings.h
    startsWithFields<FunAsrStrings, std::string, std::string>(&FunAsrStrings::scopeMap, &FunAsrStrings::excludes);
    hasFunction<FunAsrStrings(const Plan&)>(toFunAsr);
    hasFunction<std::string(const FunAsrStrings&)>(settingsText);

    // markdown.h
    hasFunction<std::string(const Plan&, const Diagnosis&, std::vector<TensorChange>)>(markdownReport);

    // python_function.h
    hasFunction<std::string(const Plan&)>(pythonFunction);

    // shell_command.h
    startsWithFields<CommandOptions, OpenOptions, OpenOptions, ExportOptions, std::filesystem::path>(
        &CommandOptions::checkpoint, &CommandOptions::model, &CommandOptions::exporting, &CommandOptions::rulesFile);
    hasFunction<ExportOptions(const Plan&)>(suggestedExport);
    hasFunction<std::string(const Plan&, const CommandOptions&)>(exportCommand);
    hasFunction<std::string(std::string_view)>(shellWord);
}

} // namespace ckptscope

namespace ckptscope::python {

inline void checkTranslate()
{
    // looped_code.h
    startsWithFields<Loop, char, int64_t, int64_t>(&Loop::variable, &Loop::first, &Loop::end);
    static_assert(std::equality_comparable<Loop>);
    hasMethod<std::string() const>(&Loop::header);
    hasConstructor<Code, std::string_view>();
    hasMethod<Code&(std::string_view)>(&Code::operator<<);
    hasMethod<Code&(const Code&)>(&Code::operator<<);
    hasMethod<Code&(int64_t)>(&Code::addNumber);
    hasMethod<Code&(std::string_view)>(&Code::addKey);
    hasMethod<Code&()>(&Code::endSubject);
    hasMethod<const std::vector<Loop>&() const>(&Code::loops);
    hasMethod<std::string() const>(&Code::text);
    hasFunction<std::optional<Code>(const std::vector<Code>&)>(Code::comprehensionOf);
    hasFunction<std::vector<Code>(std::vector<Code>, std::string_view)>(rollUp);

    // python_helpers.h
    startsWithFields<Helper, std::string_view, std::string_view>(&Helper::call, &Helper::definition);
    static_assert(hasNames(helpers));
}

} // namespace ckptscope::python
