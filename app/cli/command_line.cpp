// The commands' flags and help. It is one file because CLI11 is slow to compile.

#include "app/cli/commands.h"
#include "app/cli/help_texts.h"
#include "app/cli/terminal.h"
#include "core/export/writers/writer.h"
#include "core/io/error.h"

#include <CLI/CLI.hpp>

namespace ckptscope::cli {
namespace {

/// Newer CLI11 reflows footers, which would join the examples into one paragraph.
class VerbatimFooter : public CLI::Formatter {
public:
    std::string make_footer(const CLI::App* /*app*/) const override { return {}; }
    std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override
    {
        std::string help = CLI::Formatter::make_help(app, std::move(name), mode);
        help.erase(help.find_last_not_of('\n') + 1);
        return help + "\n\n" + app->get_footer() + "\n";
    }
};

/// Unlike add_option on an optional, this tells an empty value from none.
CLI::Option* addText(CLI::App& command, const std::string& name, std::optional<std::string>& text,
                     const std::string& valueName, const std::string& help)
{
    return command.add_option_function<std::string>(
                      name, [&text](const std::string& value) { text = value; }, help)
        ->type_name(valueName);
}

template <typename Value, typename Choice>
void addChoice(CLI::App& command, const std::string& name, Value& value,
               const std::vector<std::pair<std::string, Choice>>& choices, const std::string& help)
{
    std::vector<std::string> names;
    std::ranges::transform(choices, std::back_inserter(names), [](const auto& choice) { return choice.first; });
    const auto assign = [&value, choices](const std::string& chosen) {
        value = std::ranges::find(choices, chosen, [](const auto& choice) { return choice.first; })->second;
    };
    command.add_option_function<std::string>(name, assign, help)->type_name("")->check(CLI::IsMember(names));
}

void addOpenOptions(CLI::App& command, OpenOptions& options)
{
    addText(command, "--root", options.root, "PATH", "Where the weights are, as a dotted path; . is the top");
    addText(command, "--step", options.step, "N|TAG", "Which step of a run folder");
    command.add_flag_callback(
        "--no-masters", [&options] { options.useMasters = false; },
        "Take the 16-bit weights, not the fp32 master weights");
    command
        .add_option_function<unsigned>("--threads", setDefaultThreadCount,
                                       "How many read and write at once; one for each core, up to 8, by default")
        ->type_name("N")
        ->check(CLI::Range(1, 256).description(""));
}

CLI::Option* addCheckpoint(CLI::App& command, Input& input)
{
    CLI::Option* path =
        command.add_option("CHECKPOINT", input.path, "A file, a folder or a remote place")->required()->type_name("");
    addOpenOptions(command, input.options);
    return path;
}

void addRules(CLI::App& command, RuleOptions& rules)
{
    const std::string group = "Rules, applied in this order";
    const auto addList = [&](const std::string& name, std::vector<std::string>& values, const std::string& valueName,
                             const std::string& help) {
        command.add_option(name, values, help)->type_name(valueName)->allow_extra_args(false)->group(group);
    };
    command.add_flag("--dequantize", rules.dequantize, "Turn quantized weights back into floats")->group(group);
    command
        .add_option_function<double>(
            "--lora-alpha", [&rules](double alpha) { rules.loraAlpha = alpha; },
            "For an adapter that records none; or else merge the checkpoint's own pairs")
        ->type_name("ALPHA")
        ->group(group);
    addList("--merge-lora", rules.adapters, "ADAPTER", "Merge an adapter's file or folder; several are merged in turn");
    command.add_option("--lora-strength", rules.loraStrengths, "Scale all adapters, or given once for each, one each")
        ->type_name("X")
        ->allow_extra_args(false)
        ->group(group);
    addList("--rules", rules.files, "FILE", "A rules file, as the window saves it");
    addList("--rule", rules.inlineRules, "JSON", "One rule, as in a rules file");
    addText(command, "--scope-map", rules.scopeMap, "SRC,DST,...", "FunASR's prefix pairs; None is the empty prefix")
        ->group(group);
    addText(command, "--excludes", rules.excludes, "PREFIX,...", "Model keys that keep their own values")->group(group);
    addList("--init-param", rules.initParams, "FILE:SRC:DST:EXCLUDES",
            "Put another checkpoint's scope on top, as ESPnet does");
}

/// Returns the option for the model, which `modelName` makes an argument or a flag.
CLI::Option* addModelAndRules(CLI::App& command, PlanInputs& inputs, const std::string& modelName)
{
    CLI::Option* model = addText(command, modelName, inputs.modelPath, modelName.starts_with('-') ? "MODEL" : "",
                                 "What the model expects: a checkpoint, a spec, or the text of a load error");
    addText(command, "--model-root", inputs.modelOptions.root, "PATH", "The model's root");
    addText(command, "--model-step", inputs.modelOptions.step, "N|TAG", "The model's step");

    addRules(command, inputs.rules);
    return model;
}

CLI::Option* addPlanInputs(CLI::App& command, PlanInputs& inputs, const std::string& modelName)
{
    addCheckpoint(command, inputs.checkpoint);
    return addModelAndRules(command, inputs, modelName);
}

void addAccept(CLI::App& command, PlanInputs& inputs)
{
    command.add_option("--accept", inputs.accepted, "Close the doubt of this id, which you have checked")
        ->type_name("ID")
        ->allow_extra_args(false);
}

void addLongRunOptions(CLI::App& command, ExportArguments& arguments)
{
    const std::string group = "Long exports";
    command
        .add_flag("--resume", arguments.options.resume, "Go on from an unfinished export of the same sources and rules")
        ->group(group);
    CLI::Option* slurm = command
                             .add_option("--slurm", arguments.slurmTasks,
                                         "Submit so many Slurm tasks, and a job that checks and publishes their parts")
                             ->type_name("N")
                             ->check(CLI::Range(int64_t{1}, mostSlurmTasks).description(""))
                             ->group(group);
    command.add_option("--sbatch", arguments.sbatch, "Options for sbatch, in one quoted text")
        ->type_name("ARGS")
        ->allow_extra_args(false)
        ->needs(slurm)
        ->group(group);
    command.add_flag("--wait", arguments.wait, "Follow the jobs until the output is published")
        ->needs(slurm)
        ->group(group);
    addText(command, "--part", arguments.part, "prepare|I/N|publish",
            "Run one step of such an export, for another scheduler")
        ->excludes(slurm)
        ->excludes("--dry-run")
        ->group(group);
    addText(command, "--for-window", arguments.expectedWork, "WORK", "")->group("");
}

void addOutputOptions(CLI::App& command, ExportArguments& arguments)
{
    ExportOptions& options = arguments.options;
    command
        .add_option_function<std::string>(
            "-o,--output", [&options](const std::string& path) { options.output = path; },
            "The file or folder to write")
        ->required()
        ->type_name("OUT");
    addChoice<DTypeChoice, DTypeChoice>(command, "--dtype", options.dtype, dtypeChoices(),
                                        "What floating tensors become; fp32 by default");
    command.add_flag("--round-to-bf16", options.roundToBf16, "Round fp32 through bf16, and stay fp32");
    command
        .add_option("--fill", arguments.fill, "Take unresolved keys from the model's own file, or from others in turn")
        ->type_name("model|FILE");
    command.add_flag("--allow-partial", options.allowPartial,
                     "Leave unresolved keys out; loading then needs strict=False");
    std::vector<std::pair<std::string, OutputFormat>> formats;
    for (const OutputWriter& writer : outputWriters()) {
        formats.emplace_back(writer.name, writer.format);
    }
    addChoice<std::optional<OutputFormat>, OutputFormat>(command, "--format", options.format, formats,
                                                         "Where the name does not tell");
    command
        .add_option_function<std::string>(
            "--max-shard-size", [&options](const std::string& size) { options.maxShardBytes = parseByteSize(size); },
            "For a folder or dcp; 5GB by default")
        ->type_name("SIZE");
    addChoice<Wrap, Wrap>(
        command, "--wrap", options.wrap, {{"state_dict", Wrap::StateDict}, {"lightning", Wrap::Lightning}},
        "Put a torch file's weights under state_dict; for Lightning, with epoch, step and hyperparameters");
    command.add_flag("--strict", options.strict, "Refuse while a doubt is open, instead of warning");
    addAccept(command, arguments.inputs);
    command.add_flag("--trust-masters", options.trustMasters,
                     "Go on if master weights do not round to their 16-bit copies");
    CLI::Option* force = command.add_flag_callback(
        "--force", [&options] { options.ifExists = IfExists::Replace; }, "Replace an existing output");
    command
        .add_flag_callback(
            "--skip-existing", [&options] { options.ifExists = IfExists::Skip; },
            "Leave an existing output, and succeed")
        ->excludes(force);
    command.add_flag_callback(
        "--no-sync", [&options] { options.sync = false; }, "Do not flush: faster, but not safe against a power cut");
    command.add_flag("--dry-run", arguments.dryRun, "Check everything, and write nothing");
    command.add_flag("--json", arguments.json, "Print the summary as JSON");
    addLongRunOptions(command, arguments);
}

/// For the shells' completions. The last word is the one that is being typed.
std::vector<std::string> completionsOf(const CLI::App& app, const std::vector<std::string>& words)
{
    const CLI::App* command = &app;
    std::vector<std::string> offers;
    for (const CLI::App* each : app.get_subcommands({})) {
        if (words.size() == 1) {
            offers.push_back(each->get_name());
        } else if (each->get_name() == words[0]) {
            command = each;
        }
    }
    for (const CLI::Option* option : command->get_options()) {
        for (const std::string& name :
             option->get_group().empty() ? std::vector<std::string>() : option->get_lnames()) {
            if (words.back().starts_with('-')) {
                offers.push_back("--" + name);
            } else if (const std::string type = option->get_type_name();
                       words.size() > 1 && words[words.size() - 2] == "--" + name && type.ends_with('}')) {
                const size_t start = type.find('{') + 1; // CLI11 shows its choices as {a,b}
                offers = CLI::detail::split(type.substr(start, type.size() - start - 1), ',');
            }
        }
    }
    std::erase_if(offers, [&words](const std::string& offer) { return !offer.starts_with(words.back()); });
    return offers;
}

class CommandLine {
public:
    CommandLine()
    {
        m_app.formatter(std::make_shared<VerbatimFooter>());
        m_app.footer(mainFooter);
        m_app.set_version_flag("--version", "ckptscope " CKPTSCOPE_VERSION);
        m_app.require_subcommand(0, 1);
        defineLs();
        defineDiff();
        defineSuggest();
        defineLearn();
        defineVerify();
        defineExport();
        defineAverage();
        defineCheck();
        defineCompare();
        defineSpec();
        defineRules();
    }

    int run(int argc, char** argv)
    {
        if (argc > 2 && std::string_view(argv[1]) == "--complete") {
            std::ranges::for_each(completionsOf(m_app, {argv + 2, argv + argc}),
                                  [](const std::string& word) { printLine(word); });
            return exitDone;
        }
        try {
            m_app.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            if (error.get_exit_code() == 0) {
                return m_app.exit(error);
            }
            const auto chosen = m_app.get_subcommands();
            throw Error(ErrorKind::BadArgument, {}, error.what(),
                        "See `ckptscope " + (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help`");
        }
        if (!m_chosen) {
            std::cerr << m_app.help();
            return exitError;
        }
        return m_chosen();
    }

private:
    CLI::App& add(const std::string& name, const std::string& help, const char* footer, const std::function<int()>& run)
    {
        return *m_app.add_subcommand(name, help)->footer(footer)->callback([this, run] { m_chosen = run; });
    }

    void defineLs()
    {
        CLI::App& command = add("ls", "List a checkpoint's tensors", lsFooter, [this] { return runLs(m_ls); });
        addCheckpoint(command, m_ls.checkpoint);
        command.add_flag("--all", m_ls.all, "Also list what lies beyond the weights root");
        command.add_flag("--flat", m_ls.flat, "One line for each key, with no folding");
        command.add_flag("--json", m_ls.json, "Print JSON");
    }

    void defineDiff()
    {
        CLI::App& command =
            add("diff", "Show what would not load into a model", diffFooter, [this] { return runDiff(m_diff); });
        addPlanInputs(command, m_diff.inputs, "MODEL")->required();
        addAccept(command, m_diff.inputs);
        command.add_flag("--json", m_diff.json, "Print JSON");
    }

    void defineSuggest()
    {
        CLI::App& command = add("suggest", "Infer the rules that would make it load", suggestFooter,
                                [this] { return runSuggest(m_suggest); });
        addPlanInputs(command, m_suggest.inputs, "MODEL")->required();
        addText(command, "-o,--output", m_suggest.output, "FILE",
                "Write the given rules and the best guesses as a rules file; - prints it");
        command.add_option("--answer", m_suggest.answers, "Take this answer to a question, and not the best guess")
            ->type_name("ID=N")
            ->allow_extra_args(false);
        addAccept(command, m_suggest.inputs);
        command.add_flag("--names-only", m_suggest.namesOnly, "Read no values, even if the model's file has them");
        command.add_flag("--force", m_suggest.force, "Replace an existing output");
        command.add_flag("--json", m_suggest.json, "Print JSON");
    }

    void defineLearn()
    {
        CLI::App& command = add("learn", "Learn the rules of a port from the same weights in two layouts", learnFooter,
                                [this] { return runLearn(m_learn); });
        addPlanInputs(command, m_learn.inputs, "TO")
            ->required()
            ->description("The same weights in the layout that you want");
        addText(command, "-o,--output", m_learn.output, "FILE", "Write the rules as a rules file");
        command.add_flag("--thorough", m_learn.thorough, "Check the rules on all values, and not on samples");
        command.add_flag("--force", m_learn.force, "Replace an existing output");
        command.add_flag("--json", m_learn.json, "Print JSON");
    }

    void defineVerify()
    {
        CLI::App& command = add("verify", "Prove a port by running both models, and find where they differ",
                                verifyFooter, [this] { return runVerify(m_verify); });
        addCheckpoint(command, m_verify.inputs.checkpoint);
        addRules(command, m_verify.inputs.rules);
        VerifyRequest& request = m_verify.request;
        const auto addOption = [&command](const std::string& name, std::string& value, const char* type,
                                          const std::string& help) {
            return command.add_option(name, value, help)->type_name(type)->group("The two models");
        };
        for (const auto& [flag, model, what] :
             {std::tuple(std::string("--source"), &request.source, "The model that the checkpoint was saved from"),
              std::tuple(std::string("--model"), &request.model, "The model that the rules are for")}) {
            addOption(flag, model->target, "TARGET", what)->required();
            addOption(flag + "-class", model->className, "NAME", "For a config; its first architecture by default");
            addOption(flag + "-kwargs", model->arguments, "JSON",
                      "Arguments for its callable, or settings for its config");
            addOption(flag + "-interpreter", model->interpreter, "PATH", "The Python for this side alone");
        }
        addOption("--interpreter", m_verify.interpreter, "PATH", "The Python to run; the one on the PATH by default");
        addOption("--inputs", request.inputs, "TARGET",
                  "A callable that returns a tuple of arguments, or a dict of keywords");
        addOption("--model-inputs", request.modelInputs, "TARGET",
                  "The same, if the model needs other inputs than the source");
        addOption("--device", request.device, "NAME", "Where both run, such as cuda:0; cpu by default");
        CLI::Option* output =
            addText(command, "-o,--output", m_verify.output, "FILE", "Write the rules, with their proof");
        command.add_flag("--fix", request.fix, "Search for the rules that make the outputs agree")->needs(output);
        command.add_flag("--force", m_verify.force, "Replace an existing output");
        command.add_flag("--json", m_verify.json, "Print JSON");
    }

    void defineExport()
    {
        CLI::App& command =
            add("export", "Write a converted checkpoint", exportFooter, [this] { return runExport(m_export); });
        addPlanInputs(command, m_export.inputs, "--model");
        addOutputOptions(command, m_export);
    }

    void defineAverage()
    {
        CLI::App& command = add("average", "Write the mean or a weighted sum of several checkpoints", averageFooter,
                                [this] { return runAverage(m_average); });
        PlanInputs& inputs = m_average.exporting.inputs;
        command.add_option("CHECKPOINT", m_average.paths, "Files or folders of one model; with --last, a run")
            ->required()
            ->type_name("");
        command.add_option("--last", m_average.last, "Take the run's last steps")
            ->type_name("N")
            ->check(CLI::Range(2, 10'000).description(""));
        addText(command, "--weights", m_average.weights, "W,...",
                "One for each checkpoint, to sum by; they are not normalised");
        addOpenOptions(command, inputs.checkpoint.options);
        addModelAndRules(command, inputs, "--model");
        addOutputOptions(command, m_average.exporting);
    }

    void defineCheck()
    {
        CLI::App& command = add("check", "Read everything, and look for damage, NaN and Inf", checkFooter,
                                [this] { return runCheck(m_check); });
        addCheckpoint(command, m_check.checkpoint);
        command.add_flag("--json", m_check.json, "Print JSON");
    }

    void defineCompare()
    {
        CLI::App& command = add("compare", "Compare the values of two checkpoints", compareFooter,
                                [this] { return runCompare(m_compare); });
        addPlanInputs(command, m_compare.inputs, "OTHER")->required()->description("The checkpoint to compare with");
        command.add_option("--atol", m_compare.tolerance.absolute, "Allow this much difference; 0 by default")
            ->type_name("X");
        command
            .add_option("--rtol", m_compare.tolerance.relative,
                        "Allow this share of OTHER's value on top; 0 by default")
            ->type_name("X");
        addChoice<ChangeOrder, ChangeOrder>(
            command, "--sort", m_compare.order,
            {{"largest", ChangeOrder::Largest}, {"relative", ChangeOrder::Relative}, {"cosine", ChangeOrder::Cosine}},
            "Put the most changed first");
        command.add_flag("--all", m_compare.all, "List every tensor, also the identical ones");
        command.add_flag("--json", m_compare.json, "Print JSON");
    }

    void defineSpec()
    {
        CLI::App& command =
            add("spec", "Write the names, shapes and dtypes only", specFooter, [this] { return runSpec(m_spec); });
        CLI::Option* checkpoint = addCheckpoint(command, m_spec.checkpoint)->required(false);
        addText(command, "-o,--output", m_spec.output, "FILE",
                "Where to write; for a checkpoint, standard output by default");
        command.add_flag("--force", m_spec.force, "Replace an existing output");

        const std::string group = "From Python";
        PythonModel& model = m_spec.python;
        CLI::Option* python = command
                                  .add_option("--python", model.target,
                                              "package.module:callable, file.py:callable, or a Hugging Face config")
                                  ->type_name("TARGET")
                                  ->excludes(checkpoint)
                                  ->group(group);
        for (CLI::Option* option :
             {command.add_option("--class", model.className, "For a config; its first architecture by default")
                  ->type_name("NAME"),
              command.add_option("--kwargs", model.arguments, "Arguments for the callable, or settings for the config")
                  ->type_name("JSON"),
              command
                  .add_option("--interpreter", model.interpreter, "The Python to run; the one on the PATH by default")
                  ->type_name("PATH"),
              command.add_flag("--values", model.withValues,
                               "Build it for real, and save its initial values for --fill model")}) {
            option->needs(python)->group(group);
        }
        command.add_flag("--snippet", m_spec.snippet, "Print a few lines that write the spec of a live model")
            ->excludes(checkpoint)
            ->excludes(python)
            ->group(group);
    }

    void defineRules()
    {
        CLI::App& command = add("rules", "Print the rules as a command, Python or FunASR's strings", rulesFooter,
                                [this] { return runRules(m_rules); });
        addPlanInputs(command, m_rules.inputs, "MODEL");
        addAccept(command, m_rules.inputs);
        addChoice<RulesForm, RulesForm>(command, "--as", m_rules.form,
                                        {{"file", RulesForm::File},
                                         {"command", RulesForm::Command},
                                         {"python", RulesForm::Python},
                                         {"funasr", RulesForm::FunAsr}},
                                        "What to print");
        command.add_flag("--reverse", m_rules.reverse, "Print the rules file that undoes them");
    }

    CLI::App m_app{"Inspect, diff, remap and convert PyTorch checkpoints, without Python.", "ckptscope"};
    std::function<int()> m_chosen;
    LsArguments m_ls;
    DiffArguments m_diff;
    SuggestArguments m_suggest;
    LearnArguments m_learn;
    VerifyArguments m_verify;
    ExportArguments m_export;
    AverageArguments m_average;
    CheckArguments m_check;
    CompareArguments m_compare;
    SpecArguments m_spec;
    RulesArguments m_rules;
};

} // namespace

int runCommandLine(int argc, char** argv)
{
    return CommandLine().run(argc, argv);
}

} // namespace ckptscope::cli
