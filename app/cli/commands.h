#pragma once

#include "app/cli/plan_inputs.h"
#include "core/model/python_model.h"
#include "core/values/compare.h"
#include "core/verify/verification.h"

/// Each command's arguments, and the function that runs it and returns the exit code. Errors are thrown.
namespace ckptscope::cli {

constexpr int exitDone = 0;
constexpr int exitFoundSomething = 1;
constexpr int exitError = 2;

/// Parses the arguments, and runs the command that they name.
int runCommandLine(int argc, char** argv);

/// Refuses an output that exists, unless it is a file and `force` is set.
void requireFree(const std::filesystem::path& output, bool force);

/// Prints the lines of a text that ends in a line break.
void printText(std::string_view text);

struct LsArguments {
    Input checkpoint;
    bool all = false;
    bool flat = false;
    bool json = false;
};
int runLs(const LsArguments& arguments);

struct DiffArguments {
    PlanInputs inputs;
    bool json = false;
};
int runDiff(const DiffArguments& arguments);

struct SuggestArguments {
    PlanInputs inputs;
    /// Each is "ID=N".
    std::vector<std::string> answers;
    bool namesOnly = false;
    std::optional<std::string> output;
    bool force = false;
    bool json = false;
};
int runSuggest(const SuggestArguments& arguments);

struct LearnArguments {
    /// The model is the example's target.
    PlanInputs inputs;
    std::optional<std::string> output;
    bool thorough = false;
    bool force = false;
    bool json = false;
};
int runLearn(const LearnArguments& arguments);

struct VerifyArguments {
    /// With no model.
    PlanInputs inputs;
    /// Less the checkpoint and the rules.
    VerifyRequest request;
    /// For a side that names none of its own.
    std::string interpreter;
    std::optional<std::string> output;
    bool force = false;
    bool json = false;
};
int runVerify(const VerifyArguments& arguments);

constexpr int64_t mostSlurmTasks = 100'000;

struct ExportArguments {
    PlanInputs inputs;
    std::vector<std::string> fill;
    ExportOptions options;
    bool dryRun = false;
    bool json = false;

    /// 0 for an export by this process.
    int64_t slurmTasks = 0;
    std::vector<std::string> sbatch;
    bool wait = false;
    std::optional<std::string> part;
    /// From a window on another machine: the work that it has shown to the user. Progress then goes out as lines.
    std::optional<std::string> expectedWork;
};
int runExport(const ExportArguments& arguments);

struct AverageArguments {
    std::vector<std::string> paths;
    size_t last = 0;
    std::optional<std::string> weights;
    /// Less the checkpoint's path.
    ExportArguments exporting;
};
int runAverage(const AverageArguments& arguments);

struct CheckArguments {
    Input checkpoint;
    bool json = false;
};
int runCheck(const CheckArguments& arguments);

enum class ChangeOrder { Model, Largest, Relative, Cosine };

struct CompareArguments {
    PlanInputs inputs;
    Tolerance tolerance;
    ChangeOrder order = ChangeOrder::Model;
    bool all = false;
    bool json = false;
};
int runCompare(const CompareArguments& arguments);

struct SpecArguments {
    Input checkpoint;
    std::optional<std::string> output;
    bool force = false;
    PythonModel python;
    bool snippet = false;
};
int runSpec(const SpecArguments& arguments);

enum class RulesForm { File, Command, Python, FunAsr };

struct RulesArguments {
    PlanInputs inputs;
    RulesForm form = RulesForm::File;
    bool reverse = false;
};
int runRules(const RulesArguments& arguments);

} // namespace ckptscope::cli
