#pragma once

#include "core/export/options.h"
#include "core/formats/open.h"
#include "core/remap/rule_options.h"

/// Each command's arguments, and the function that runs it and returns the exit code. Errors are thrown.
namespace ckptscope::cli {

constexpr int exitDone = 0;
constexpr int exitFoundSomething = 1;
constexpr int exitError = 2;

struct Input {
    std::string path;
    OpenOptions options;

    CheckpointPtr open() const { return openCheckpoint(path, options); }
};

struct LsArguments {
    Input checkpoint;
    bool all = false;
    bool flat = false;
    bool json = false;
};
int runLs(const LsArguments& arguments);

struct DiffArguments {
    Input checkpoint;
    Input model;
    RuleOptions rules;
    bool json = false;
};
int runDiff(const DiffArguments& arguments);

struct ExportArguments {
    Input checkpoint;
    std::optional<std::string> modelPath;
    OpenOptions modelOptions;
    RuleOptions rules;
    std::vector<std::string> fill;
    ExportOptions options;
    bool dryRun = false;
    bool json = false;
};
int runExport(const ExportArguments& arguments);

struct SpecArguments {
    Input checkpoint;
    std::optional<std::string> output;
    bool force = false;
};
int runSpec(const SpecArguments& arguments);

} // namespace ckptscope::cli
