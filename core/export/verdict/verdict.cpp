#include "core/export/verdict/verdict.h"

#include "core/export/choice.h"
#include "core/export/verify.h"
#include "core/learn/proof.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

/// Stored in rules files, so a change here lets every user's decisions lapse.
std::string fingerprintOf(const Plan& plan, const Doubt& doubt)
{
    std::vector<uint32_t> ruleCrcs;
    std::ranges::transform(plan.rules, std::back_inserter(ruleCrcs), effectCrcOf);
    const auto rulesText = [&ruleCrcs](const std::vector<size_t>& rules) {
        std::string text;
        std::ranges::for_each(rules, [&](size_t rule) { text += fmt::format(" {:x}", ruleCrcs[rule]); });
        return text;
    };
    const auto sourceText = [&plan](size_t source) {
        const auto& [key, tensor] = plan.checkpoint->weights()[source];
        return fmt::format(" {} {}", key, shapeText(tensor->shape()));
    };
    std::vector<std::string> lines{doubt.subject + rulesText(doubt.rules)};
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        if (std::ranges::binary_search(doubt.targets, index) ||
            std::ranges::find_first_of(target.rules, doubt.rules) != target.rules.end()) {
            std::string& line = lines.emplace_back(target.key + rulesText(target.rules));
            std::ranges::for_each(target.sources, [&](size_t source) { line += sourceText(source); });
        }
    }
    std::ranges::transform(doubt.sources, std::back_inserter(lines), sourceText);
    if (lines.size() == 1) { // it is about the checkpoint as a whole
        lines.push_back(plan.checkpoint->root());
    }
    std::ranges::sort(lines); // safetensors and torch files list the same keys in different orders
    std::string text;
    std::ranges::for_each(lines, [&text](const std::string& line) { text += line + '\n'; });
    return fmt::format("{:08x}", crcOfText(text));
}

void sortOut(const Plan& plan, Doubts doubts, const Decisions& decisions, Verdict& verdict)
{
    Decisions unused = decisions;
    for (Doubt& doubt : doubts) {
        const bool mayBeDecided = std::ranges::count(decisions, doubt.about, &Decision::about) > 0;
        const std::string fingerprint = mayBeDecided ? fingerprintOf(plan, doubt) : "";
        const auto fits = [&](const Decision& each) {
            return each.about == doubt.about && each.fingerprint == fingerprint;
        };
        std::erase_if(unused, fits);
        (doubt.isProven                         ? verdict.proven
         : std::ranges::any_of(decisions, fits) ? verdict.decided
                                                : verdict.open)
            .push_back(std::move(doubt));
    }
    std::ranges::copy_if(unused, std::back_inserter(verdict.lapsed), [&verdict](const Decision& each) {
        return std::ranges::count(verdict.open, each.about, &Doubt::about) > 0;
    });
}

Cleared judgeExport(const Plan& plan, const ExportOptions& options)
{
    Cleared result;
    auto& [selection, verdict] = result;
    try {
        selection = chooseTensors(plan, options);
        verdict.leftOut = selection.leftOut;
        if (!plan.checkpoint->contents().innerArchives.empty()) { // opening has not looked at these files
            requireFiles(selection.tensors);
        }
    } catch (const Error& error) {
        verdict.blocker = error;
    }
    const std::vector<Proven> proven = provenIn(plan, options.decisions);
    const std::vector<Proven> run = provenIn(plan, options.decisions, ProofKind::Outputs);
    sortOut(plan, doubtsAbout(plan, selection, proven, std::ranges::count(run, Proven::Yes) > 0, options.observations),
            options.decisions, verdict);
    for (const Target& target : plan.targets) {
        const bool isProven = !proven.empty() && proven[verdict.evidence.size()] == Proven::Yes;
        const bool fits = target.status == Status::Matched && target.expected && target.expected->hasShape();
        const bool hasRun = !run.empty() && run[verdict.evidence.size()] == Proven::Yes;
        verdict.evidence.push_back(hasRun     ? Evidence::Outputs
                                   : isProven ? Evidence::Values
                                   : fits     ? Evidence::Names
                                              : Evidence::None);
    }
    return result;
}

const Doubt* findQuestion(const Doubts& doubts, const Finding& question)
{
    const auto found = std::ranges::find_if(doubts, [&question](const Doubt& doubt) {
        return doubt.about == idOf(question.cause) && doubt.targets == question.targets;
    });
    return found == doubts.end() ? nullptr : &*found;
}

Json doubtsJson(const Plan& plan, const Doubts& doubts)
{
    Json list = Json::array();
    for (const Doubt& doubt : doubts) {
        Json json{{"id", doubt.id},        {"about", doubt.about},     {"why", doubt.why},
                  {"keys", Json::array()}, {"sources", Json::array()}, {"rules", Json::array()}};
        std::ranges::for_each(doubt.targets, [&](size_t target) { json["keys"].push_back(plan.targets[target].key); });
        std::ranges::for_each(doubt.sources, [&](size_t source) { json["sources"].push_back(plan.sourceKey(source)); });
        std::ranges::for_each(doubt.rules, [&](size_t rule) { json["rules"].push_back(rule + 1); });
        list.push_back(std::move(json));
    }
    return list;
}

} // namespace

Standing Verdict::standing() const
{
    if (blocker) {
        return Standing::Blocked;
    }
    return open.empty() ? Standing::Clear : Standing::Doubtful;
}

const Doubt& Verdict::doubt(std::string_view id) const
{
    for (const Doubts* doubts : {&open, &decided, &proven}) {
        if (const auto found = std::ranges::find(*doubts, id, &Doubt::id); found != doubts->end()) {
            return *found;
        }
    }
    throw Error(ErrorKind::BadArgument, {}, fmt::format("there is no doubt '{}' to accept", id),
                open.empty() ? "None is open" : "The open ones are " + idsOf(open));
}

const Doubt* Verdict::doubtFor(const Finding& question) const
{
    return findQuestion(open, question);
}

bool Verdict::hasDecided(const Finding& question) const
{
    return findQuestion(decided, question) || findQuestion(proven, question);
}

Verdict verdictOn(const Plan& plan, const ExportOptions& options)
{
    return judgeExport(plan, options).verdict;
}

Verdict verdictAsItStands(const Plan& plan, const Decisions& decisions, const Observations& observations)
{
    ExportOptions options = optionsAsItStands(plan);
    options.decisions = decisions;
    options.observations = observations;
    return verdictOn(plan, options);
}

Cleared clearForExport(const Plan& plan, const ExportOptions& options)
{
    Cleared result = judgeExport(plan, options);
    auto& [selection, verdict] = result;
    if (verdict.blocker) {
        throw Error(*verdict.blocker);
    }
    if (options.strict && !verdict.open.empty()) {
        throw Error(ErrorKind::Refused, plan.checkpoint->path(),
                    fmt::format("a strict export allows no doubts, and {} open ({}). {}",
                                verdict.open.size() == 1 ? "one is" : fmt::format("{} are", verdict.open.size()),
                                idsOf(verdict.open), verdict.open[0].text()),
                    "Settle each with a rule, or accept it");
    }
    selection.warnings = notesBeside(verdict, std::move(selection.warnings));
    std::ranges::transform(verdict.open, std::back_inserter(selection.warnings), &Doubt::text);
    return result;
}

std::vector<std::string> notesBeside(const Verdict& verdict, std::vector<std::string> notes)
{
    for (const Doubts* doubts : {&verdict.open, &verdict.decided}) {
        for (const Doubt& doubt : *doubts) {
            std::erase_if(notes,
                          [&doubt](const std::string& note) { return note == doubt.text() || note == doubt.subject; });
        }
    }
    for (const Decision& decision : verdict.lapsed) {
        if (const std::string note = fmt::format(
                "The decision on '{}' has lapsed, since the rules or the keys have changed", decision.about);
            std::ranges::count(notes, note) == 0) {
            notes.push_back(note);
        }
    }
    return notes;
}

Selection selectTensors(const Plan& plan, const ExportOptions& options)
{
    return clearForExport(plan, options).selection;
}

Decisions withUsefulProof(const Plan& plan, Decisions decisions, const std::optional<Decision>& proof)
{
    const Verdict verdict = proof ? verdictAsItStands(plan, withProof(decisions, *proof)) : Verdict();
    const bool matters = !verdict.proven.empty() || !verdict.open.empty();
    return matters ? withProof(std::move(decisions), *proof) : std::move(decisions);
}

Decision decide(const Plan& plan, const Doubt& doubt, std::string answer)
{
    return {doubt.about, doubt.keys, std::move(answer), fingerprintOf(plan, doubt)};
}

std::string openCountText(const Verdict& verdict)
{
    const size_t open = verdict.open.size();
    return open > 1 ? fmt::format("{} doubts are open", open) : fmt::format("{} doubt is open", open ? "One" : "No");
}

std::string standingText(const Verdict& verdict)
{
    return verdict.blocker ? "Export is blocked" : openCountText(verdict);
}

std::string idsOf(const Doubts& doubts)
{
    std::vector<std::string> ids;
    std::ranges::transform(doubts, std::back_inserter(ids), &Doubt::id);
    return listSome(ids, 10);
}

std::string_view idOf(Evidence evidence)
{
    constexpr std::array ids{"none", "names", "values", "outputs"};
    return ids.at(static_cast<size_t>(evidence));
}

Json verdictJson(const Plan& plan, const Verdict& verdict, RemedyWording wording)
{
    constexpr std::array standings{"blocked", "doubtful", "clear"};
    Json json{{"status", standings.at(static_cast<size_t>(verdict.standing()))},
              {"blockers", Json::array()},
              {"doubts", doubtsJson(plan, verdict.open)},
              {"decided", doubtsJson(plan, verdict.decided)},
              {"proven", doubtsJson(plan, verdict.proven)},
              {"lapsed", Json::array()}};
    if (const auto& error = verdict.blocker) {
        json["blockers"].push_back(
            {{"file", error->file()}, {"cause", error->cause()}, {"way_out", error->remedies().text(wording)}});
    }
    for (const Decision& decision : verdict.lapsed) {
        json["lapsed"].push_back({{"about", decision.about}, {"keys", decision.keys}});
    }
    for (const Evidence level : {Evidence::None, Evidence::Names, Evidence::Values, Evidence::Outputs}) {
        json["evidence"][std::string(idOf(level))] = std::ranges::count(verdict.evidence, level);
    }
    return json;
}

} // namespace ckptscope
