#include "core/translate/markdown.h"

#include "core/export/verdict/verdict.h"
#include "core/remap/report.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"
#include "core/values/numbers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

namespace ckptscope {
namespace {

std::string code(std::string_view text)
{
    const std::string visible = printable(text);
    std::string fence = "`";
    while (contains(visible, fence)) {
        fence += '`';
    }
    const char* padding = fence.size() > 1 ? " " : "";
    return fmt::format("{0}{1}{2}{1}{0}", fence, padding, visible);
}

/// Our sentences name keys, so every word that is not plainly a word or a number becomes code.
std::string prose(std::string_view text)
{
    static const RE2 plain(R"([('‘]?(?:[\pL\pN][\pL\pN'’×-]*|[\pN.]+%?|[·→])[)'’]?[,.;:]?)");
    std::vector<std::string> words;
    for (const std::string_view word : split(text, ' ')) {
        if (!word.empty()) {
            words.push_back(RE2::FullMatch(std::string(word), plain) ? std::string(word) : code(word));
        }
    }
    return fmt::format("{}", fmt::join(words, " "));
}

std::string sideLine(std::string_view role, const Checkpoint& checkpoint)
{
    // Not the whole path, which is private and of no use to the reader.
    const std::string name = std::filesystem::path(checkpoint.path()).filename();
    return fmt::format("- **{}** {}: {}{}\n", role, code(name.empty() ? checkpoint.path() : name),
                       prose(summaryOf(checkpoint)),
                       checkpoint.root().empty() ? "" : ", root " + code(checkpoint.root()));
}

std::string changesText(const Plan& plan, std::vector<TensorChange> changes)
{
    constexpr size_t mostLines = 20;
    std::erase_if(changes, [](const TensorChange& each) { return each.change.beyondTolerance == 0; });
    std::ranges::stable_sort(changes, std::greater(), [](const TensorChange& each) { return each.change.largest(); });
    std::string text = changes.empty() ? "" : "\n**The values that differ most**\n\n";
    for (const auto& [target, change, failure] : std::span(changes).first(std::min(changes.size(), mostLines))) {
        text += fmt::format("- {}: largest {}, relative {}{}\n", code(plan.targets[target].key),
                            numberText(change.largest()), numberText(change.relative()),
                            change.nonFinite > 0 ? ", with NaN or Inf on one side" : "");
    }
    return text;
}

} // namespace

std::string markdownReport(const Plan& plan, const Diagnosis& diagnosis, std::vector<TensorChange> changes)
{
    std::string text = "### ckptscope " CKPTSCOPE_VERSION "\n\n" + sideLine("Checkpoint", *plan.checkpoint);
    if (plan.model) {
        text += sideLine("Model", *plan.model) +
                fmt::format("\n{}. {}.\n", outcomeText(plan),
                            changes.empty() ? "Names and shapes were compared; values were not"
                                            : "Values of the matched keys: " + ChangeTally(changes).text());
    }
    text += plan.rules.empty() ? "" : "\n**Rules**\n\n";
    for (size_t i = 0; i < plan.rules.size(); ++i) {
        text += fmt::format("{}. {} {} ({})\n", i + 1, kindName(plan.rules[i]), code(describe(plan.rules[i])),
                            plan.rules[i].enabled ? counted(plan.outcomes[i].hits, "key") : "off");
    }
    text += diagnosis.findings.empty() ? "" : "\n**Findings**\n\n";
    for (const Finding& finding : diagnosis.findings) {
        text += fmt::format("- **{}**: {}\n", headingOf(finding), prose(finding.why));
        for (const auto& [side, keys] :
             {std::pair("checkpoint", &finding.checkpointKeys), std::pair("model", &finding.modelKeys)}) {
            text += keys->empty() ? "" : fmt::format("  - {}: {}\n", side, code(*keys));
        }
        for (const Rule& rule : finding.fixes.empty() ? Rules() : finding.fixes[0].rules) {
            text += fmt::format("  - {}: {} {}\n", finding.confidence == Confidence::Certain ? "fix" : "possible fix",
                                kindName(rule), code(describe(rule)));
        }
    }
    text += changesText(plan, std::move(changes));
    const std::vector<std::string> notes = notesOn(plan);
    text += notes.empty() ? "" : "\n**Notes**\n\n";
    for (const std::string& note : notes) {
        text += "- Note: " + prose(note) + "\n";
    }
    return text;
}

std::string markdownVerdict(const Verdict& verdict)
{
    std::string text = verdict.open.empty() ? "" : "\n**Open doubts**\n\n";
    for (const Doubt& doubt : verdict.open) {
        // Its sentence may quote keys, a rule or a note.
        text += fmt::format("- {}: {}\n", doubt.id, code(doubt.text()));
    }
    return text;
}

} // namespace ckptscope
