#include "core/translate/shell_command.h"

#include "core/export/choice.h"
#include "core/export/verdict/verdict.h"
#include "core/places/place.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/sources.h"
#include "core/suggest/findings.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

/// Whole, so that the command runs from any folder and no path passes for an option.
std::string pathWord(const std::filesystem::path& path, const CommandOptions& options)
{
    return shellWord(options.pathThere ? options.pathThere(wholePath(path)) : wholePath(path).string());
}

Json ruleThere(const Rule& rule, const CommandOptions& options)
{
    const std::string note = rule.note.starts_with(uncertainMark) ? rule.note : ""; // a guess stays one
    Json json = ruleJson({rule.action, true, note, rule.source});
    for (const FieldSpec& field : kindOf(rule).fields) {
        if (const std::string name(field.name);
            options.pathThere && field.type == FieldSpec::Type::Folder && member(json, name).is_string()) {
            json[name] = options.pathThere(json[name].get<std::string>());
        }
    }
    if (const SourceRule* source = sourceRuleOf(rule); source && !source->path.empty() && !source->step) {
        try {
            if (const std::string step = source->openFile()->contents().steps.chosen; !step.empty()) {
                json["step"] = step;
            }
        } catch (const Error&) {
            return json; // the command fails as the rule does
        }
    }
    return json;
}

/// For a run, that of the step which was taken, since --fill has no option for it.
std::string donorPath(const Checkpoint& donor)
{
    const StepSelection& steps = donor.contents().steps;
    const auto step = std::ranges::find(steps.all, steps.chosen, &Step::name);
    const bool isArchive = std::ranges::count(donor.contents().files, donor.path(), &ByteSource::name) > 0;
    return step != steps.all.end() && !isArchive && step->location.path().size() > donor.path().size()
               ? step->location.path()
               : donor.path();
}

std::string sideWords(const OpenOptions& options, const Checkpoint& side, std::string_view prefix)
{
    std::string words;
    if (options.root) {
        words += fmt::format(" {}root={}", prefix, shellWord(rootName(side.root())));
    }
    // Also where it was not asked for: the run may have a newer step by the time that the command runs.
    if (const std::string& step = side.contents().steps.chosen; !step.empty()) {
        words += fmt::format(" {}step={}", prefix, shellWord(step));
    }
    return words;
}

std::vector<std::string> outputWords(const Plan& plan, const CommandOptions& command)
{
    const ExportOptions& options = command.exporting;
    // In the order of their enums.
    constexpr std::array dtypes{"fp32", "bf16", "fp16", "keep", "model"};
    constexpr std::array wraps{"", "state_dict", "lightning"};
    std::vector<std::string> words;
    const auto addIf = [&words](bool applies, std::string text) {
        if (applies) {
            words.push_back(std::move(text));
        }
    };
    for (const CheckpointPtr& donor : options.fill) {
        words.push_back("--fill " + (donor == plan.model ? "model" : pathWord(donorPath(*donor), command)));
    }
    addIf(options.allowPartial, "--allow-partial");
    addIf(options.dtype != DTypeChoice::Fp32, fmt::format("--dtype {}", dtypes.at(static_cast<size_t>(options.dtype))));
    addIf(options.roundToBf16, "--round-to-bf16");
    addIf(impliedFormat(options.output) != formatOf(options),
          fmt::format("--format {}", formatName(formatOf(options))));
    addIf(options.maxShardBytes != ExportOptions().maxShardBytes,
          fmt::format("--max-shard-size {}", options.maxShardBytes));
    addIf(options.wrap != Wrap::None, fmt::format("--wrap {}", wraps.at(static_cast<size_t>(options.wrap))));
    addIf(options.strict, "--strict");
    addIf(options.trustMasters, "--trust-masters");
    addIf(options.ifExists == IfExists::Replace, "--force");
    addIf(options.resume, "--resume");
    addIf(!options.sync, "--no-sync");
    words.push_back("-o " +
                    shellWord((options.output.native().starts_with('-') ? "./" : "") + options.output.native()));
    return words;
}

} // namespace

std::string shellWord(std::string_view text)
{
    const auto isPlain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || contains("_-./:+@", std::string(1, static_cast<char>(letter)));
    };
    if (!text.empty() && std::ranges::all_of(text, isPlain)) {
        return std::string(text);
    }
    const bool hasControls = printable(text) != text;
    std::string word = hasControls ? "$'" : "'";
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (hasControls && (byte < ' ' || byte > '~' || letter == '\'' || letter == '\\')) {
            word += fmt::format("\\{:03o}", byte);
        } else {
            word += letter == '\'' ? R"('\'')" : std::string(1, letter);
        }
    }
    return word + "'";
}

ExportOptions suggestedExport(const Plan& plan)
{
    ExportOptions options = optionsAsItStands(plan);
    options.output = "converted.safetensors";
    return options;
}

std::string exportCommand(const Plan& plan, const CommandOptions& options)
{
    std::vector<std::string> lines{
        shellWord(options.program) + " export " + pathWord(plan.checkpoint->path(), options) +
        sideWords(options.checkpoint, *plan.checkpoint, "--") + (options.checkpoint.useMasters ? "" : " --no-masters")};
    if (!options.modelFile.empty()) {
        lines.push_back("--model " + shellWord(options.modelFile));
    } else if (plan.model) {
        lines.push_back("--model " + pathWord(plan.model->path(), options) +
                        sideWords(options.model, *plan.model, "--model-"));
    }
    if (!options.rulesFile.empty()) {
        lines.push_back("--rules " + pathWord(options.rulesFile, options));
    }
    for (const Rule& rule : plan.rules) {
        if (options.rulesFile.empty() && rule.enabled) {
            lines.push_back("--rule " + shellWord(inlineJson(ruleThere(rule, options))));
        }
    }
    if (options.rulesFile.empty() && !options.exporting.decisions.empty()) {
        // The command has no file to carry a proof, so it accepts what that has closed.
        const Verdict verdict = verdictOn(plan, options.exporting);
        for (const Doubts* doubts : {&verdict.decided, &verdict.proven}) {
            for (const Doubt& doubt : *doubts) {
                if (!isAboutProof(doubt)) {
                    lines.push_back("--accept " + doubt.id);
                }
            }
        }
    }
    lines.push_back(fmt::format("{}", fmt::join(outputWords(plan, options), " ")));
    return fmt::format("{}\n", fmt::join(lines, " \\\n  "));
}

std::string exportCommand(const Plan& plan, const CommandOptions& options, const std::string& moreWords)
{
    std::string command = exportCommand(plan, options);
    return command.insert(command.size() - 1, " " + moreWords);
}

std::string wordsForHost(const std::string& work, int slurmTasks, const std::string& sbatch)
{
    const std::string slurm = fmt::format("--slurm {} --sbatch {} --wait", slurmTasks, shellWord(sbatch));
    return fmt::format("{}{}", work.empty() ? "" : "--for-window " + work + " ", slurmTasks > 0 ? slurm : "");
}

} // namespace ckptscope
