#pragma once

#include "core/remap/status.h"
#include "core/tensor/checkpoint.h"
#include "core/text/json_stream.h"

/// All output goes through here, so that no text from a file reaches a terminal unescaped.
namespace ckptscope::cli {

/// For text that is escaped already, as JSON is.
void printVerbatim(std::string_view text);
/// When a command has ended. Throws an Error if anything that it printed was lost.
void requireOutputWritten();

void printLine(std::string_view text = {});
/// In the status's colour, if standard output is a terminal.
void printLine(std::string_view text, Status status);
void printJson(const Json& json, int depth);
/// Prints a command's result if JSON was asked for, and returns whether it was. A program gets it beside the text.
bool printReport(bool asJson, const std::function<Json()>& report, const LongList& list = {});
/// On standard error, with nothing in front.
void printRemark(std::string_view text);
void printWarning(std::string_view text);
void printError(std::string_view text);

/// Columns as wide as their cells. Those numbered in `rightAligned` are padded on the left.
void printTable(const std::vector<std::vector<std::string>>& rows, std::initializer_list<size_t> rightAligned = {});

/// What a checkpoint is, and which root was chosen among which.
void printHeading(std::string_view role, const Checkpoint& all, std::string_view rootFlag);
/// The same, for JSON reports.
Json headingJson(const Checkpoint& all);

} // namespace ckptscope::cli
