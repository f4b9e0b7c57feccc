#include "core/suggest/findings.h"

#include "core/io/error.h"
#include "core/suggest/answers.h"
#include "core/suggest/fixes/fix_builder.h"
#include "core/suggest/pairing/investigation.h"
#include "core/suggest/pairing/steps.h"
#include "core/suggest/sample/shortcut.h"
#include "core/tensor/fold_each.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

using namespace suggest;
using Indices = std::vector<size_t>;

/// "adaptor.layers.{0-2}.*".
std::string foldedName(const std::vector<std::string_view>& keys)
{
    const std::vector<std::string> folds = foldedNamesOf(keys);
    if (folds.size() < 2) {
        return folds.empty() ? "" : folds[0];
    }
    std::string_view scope = parentPath(folds[0]);
    for (const std::string& fold : folds) {
        scope = widenedToHold(scope, fold);
    }
    const bool hasOneEnd =
        std::ranges::all_of(folds, [&](const std::string& fold) { return lastSegment(fold) == lastSegment(folds[0]); });
    const std::string end =
        hasOneEnd && lastSegment(folds[0]) != "weight" ? "*." + std::string(lastSegment(folds[0])) : "*";
    return scope.empty() && end == "*" ? fmt::format("{} and {} more", keys[0], keys.size() - 1) : joinPath(scope, end);
}

/// What the plan knows about keys that have no counterpart.
void addParticulars(const Pairing& pairing, Finding& finding)
{
    const Plan& plan = pairing.plan();
    const Target* first = finding.targets.empty() ? nullptr : &plan.targets[finding.targets[0]];
    if (first && finding.cause == Cause::OtherShape && !first->reason.empty()) {
        finding.why += fmt::format(" ({}{})", finding.targets.size() > 1 ? "the first: " : "", first->reason);
    }
    if (const auto rule = first && finding.pairs.empty() ? pairing.ruleThatDrops(finding.targets[0]) : std::nullopt) {
        finding.why = fmt::format("The checkpoint has these keys, but rule {} drops them", *rule + 1);
        finding.blamedRule = rule;
    }
}

Finding findingOf(const Pairing& pairing, const Explanation& explanation)
{
    Finding finding{explanation.cause, explanation.confidence, explanation.why, explanation.targets};
    Indices items = explanation.items;
    for (const Link& link : explanation.links()) {
        items.insert(items.end(), link.items.begin(), link.items.end());
        finding.targets.insert(finding.targets.end(), link.targets.begin(), link.targets.end());
        Indices sources;
        for (const size_t item : link.items) {
            std::ranges::copy(pairing.items()[item].sources, std::back_inserter(sources));
        }
        for (const size_t target : link.targets) {
            finding.pairs.emplace_back(target, sources);
        }
    }
    for (const size_t item : items) {
        std::ranges::copy(pairing.items()[item].sources, std::back_inserter(finding.sources));
    }
    describeKeys(pairing.plan(), finding);
    addParticulars(pairing, finding);
    return finding;
}

std::vector<const Explanation*> inOrder(const Pairing& pairing)
{
    std::vector<const Explanation*> explanations;
    std::ranges::transform(pairing.explanations(), std::back_inserter(explanations),
                           [](const Explanation& explanation) { return &explanation; });
    std::ranges::stable_sort(explanations, {}, &Explanation::cause);
    return explanations;
}

/// The order in which to take explanations. Renames go first, since all else is written for the new names.
std::vector<const Explanation*> inTurn(const Pairing& pairing, bool guessing)
{
    std::vector<const Explanation*> explanations = inOrder(pairing);
    // Which copy loads decides what is renamed.
    std::ranges::stable_sort(explanations, {}, [guessing](const Explanation* explanation) {
        const bool isLinked = !explanation->options.empty() && !explanation->options[0].links.empty();
        return guessing && isLinked && explanation->cause == Cause::SecondCopy ? 0
               : !isLinked                                                     ? 3
               : explanation->options[0].links[0].isCopy                       ? 2
                                                                               : 1;
    });
    return explanations;
}

/// Hands out the user's answers, as the questions come up.
class Answering {
public:
    explicit Answering(Answers answers) : m_left(std::move(answers)) {}

    AnsweredGuess::Choice choiceFor(Cause cause, size_t fixes)
    {
        AnsweredGuess::Choice choice{m_asked.emplace_back(m_ids.next(idOf(cause)))};
        if (const auto answer = m_left.extract(choice.id)) {
            if (answer.mapped() >= fixes) {
                throw Error(ErrorKind::BadArgument, {},
                            fmt::format("the question '{}' has {}", choice.id, counted(fixes, "answer")),
                            "They are numbered from 1");
            }
            choice = {choice.id, answer.mapped(), true};
        }
        return choice;
    }

    void requireAllUsed() const
    {
        if (!m_left.empty()) {
            throw Error(ErrorKind::BadArgument, {}, fmt::format("there is no question '{}'", m_left.begin()->first),
                        m_asked.empty() ? "None is open" : "The questions are " + listSome(m_asked, 10));
        }
    }

private:
    Answers m_left;
    DistinctIds m_ids;
    std::vector<std::string> m_asked;
};

/// Marks the rules of a guess as such.
void annotate(const Finding& finding, const AnsweredGuess::Choice& choice, Fix& fix)
{
    if (choice.isAnswered && fix.root) {
        throw Error(ErrorKind::BadArgument, {}, fmt::format("that answer to '{}' is a root, and not a rule", choice.id),
                    WayOut(Remedy::ChooseRoot, rootName(*fix.root)));
    }
    const bool runs = isRunnable(fix);
    const bool isGuess = finding.confidence != Confidence::Certain && (!choice.isAnswered || fix.needsEditing);
    for (Rule& rule : fix.rules) {
        rule.note = isGuess             ? std::string(uncertainMark) + finding.why + ". Taken: " + fix.label
                    : choice.isAnswered ? "Chosen: " + fix.label
                                        : "";
        // A merge with a made-up alpha would load, and be wrong.
        if (auto* lora = std::get_if<MergeLoraRule>(&rule.action); lora && !runs) {
            lora->settings.alpha = 1;
            rule.enabled = false;
            rule.note += ". Set the alpha, and switch this on";
        }
    }
}

/// Null for a plan that takes only a moment anyway.
std::unique_ptr<Shortcut> shortcutFor(const Plan& plan)
{
    constexpr size_t fewestKeys = 10'000;
    return plan.targets.size() >= fewestKeys ? std::make_unique<Shortcut>(plan) : nullptr;
}

std::vector<Finding> questionsBy(const Shortcut* shortcut, const Plan& plan)
{
    auto quick = shortcut ? shortcut->questions(askKeyByKey) : std::nullopt;
    return quick ? std::move(*quick) : askKeyByKey(plan);
}

} // namespace

void describeKeys(const Plan& plan, Finding& finding)
{
    for (Indices* indices : {&finding.targets, &finding.sources}) {
        std::ranges::sort(*indices);
        indices->erase(std::ranges::unique(*indices).begin(), indices->end());
    }
    std::vector<std::string_view> targets;
    std::vector<std::string_view> sources;
    targets.reserve(finding.targets.size());
    sources.reserve(finding.sources.size());
    Tally tally;
    for (const size_t target : finding.targets) {
        targets.emplace_back(plan.targets[target].key);
        ++tally[plan.targets[target].status];
        for (const size_t source : finding.sources.empty() ? plan.targets[target].sources : Indices()) {
            sources.emplace_back(plan.sourceKey(source));
        }
    }
    for (const size_t source : finding.sources) {
        sources.emplace_back(plan.sourceKey(source));
    }
    finding.status = !finding.targets.empty()
                         ? *std::ranges::max_element(allStatuses, {}, [&tally](Status status) { return tally[status]; })
                     : finding.sources.empty() ? Status::Matched
                                               : Status::Unexpected;
    finding.modelKeys = foldedName(targets);
    finding.checkpointKeys = foldedName(sources);
}

std::string_view idOf(Cause cause)
{
    // In the order of Cause.
    static constexpr auto ids = std::to_array<std::string_view>({"wrong_root",
                                                                 "unrelated",
                                                                 "conflict",
                                                                 "unreadable",
                                                                 "never_saved",
                                                                 "lora_pairs",
                                                                 "float8_scales",
                                                                 "wrapper",
                                                                 "peft",
                                                                 "spelling",
                                                                 "moved_scope",
                                                                 "renamed",
                                                                 "reshaped",
                                                                 "transposed",
                                                                 "fused",
                                                                 "stacked",
                                                                 "vocabulary",
                                                                 "tied_head",
                                                                 "tied_apart",
                                                                 "stale_buffer",
                                                                 "new_lora",
                                                                 "new_head",
                                                                 "other_depth",
                                                                 "other_width",
                                                                 "other_shape",
                                                                 "not_in_checkpoint",
                                                                 "not_in_model",
                                                                 "second_copy",
                                                                 "rotary",
                                                                 "square_transpose",
                                                                 "qkv_layout",
                                                                 "fused_order",
                                                                 "shifted_numbers",
                                                                 "other_meaning",
                                                                 "companions",
                                                                 "reparametrized",
                                                                 "positions",
                                                                 "values",
                                                                 "unrelated_values",
                                                                 "quantized",
                                                                 "unjoined"});
    static_assert(ids.size() == static_cast<size_t>(Cause::Unjoined) + 1);
    return ids.at(static_cast<size_t>(cause));
}

Rules Fix::appliedTo(Rules existing) const
{
    existing.insert(existing.begin() +
                        static_cast<ptrdiff_t>(std::min(position.value_or(existing.size()), existing.size())),
                    rules.begin(), rules.end());
    return existing;
}

bool isRunnable(const Fix& fix)
{
    try {
        std::ranges::for_each(fix.rules, validate);
        return true;
    } catch (const Error&) {
        return false;
    }
}

std::string headingOf(const Finding& finding)
{
    if (finding.status == Status::Matched) {
        return finding.size() == 0 ? "? The checkpoint as a whole" : fmt::format("? {} to check", finding.size());
    }
    return fmt::format("{} {} {}", namesOf(finding.status).symbol, finding.size(), namesOf(finding.status).label);
}

std::string Finding::identity() const
{
    return fmt::format("{} {}", idOf(cause), modelKeys);
}

std::vector<std::string> uncertainRuleNotes(const Rules& rules)
{
    std::vector<std::string> notes;
    for (size_t i = 0; i < rules.size(); ++i) {
        if (const std::string& note = rules[i].note;
            rules[i].enabled && note.starts_with(uncertainMark) && (i == 0 || rules[i - 1].note != note)) {
            notes.push_back(fmt::format("Rule {} is a guess, until you remove its note: {}", i + 1,
                                        note.substr(uncertainMark.size())));
        }
    }
    return notes;
}

std::vector<Finding> askKeyByKey(const Plan& plan)
{
    std::vector<Finding> questions = questionsOn(plan);
    for (Finding& question : questions) {
        describeKeys(plan, question);
    }
    return questions;
}

Diagnosis explainKeyByKey(const Plan& plan, const std::stop_token& stop)
{
    Diagnosis diagnosis;
    if (plan.keys.problems() > 0) {
        const Pairing pairing = investigate(plan, stop);
        for (const Explanation* explanation : inOrder(pairing)) {
            Finding finding = findingOf(pairing, *explanation);
            for (const Option& option : explanation->options) {
                if (const auto fix = FixBuilder(pairing).add(option); fix && (!fix->rules.empty() || fix->root)) {
                    finding.fixes.push_back(*fix);
                }
            }
            finding.confidence = finding.fixes.empty() ? Confidence::None : finding.confidence;
            diagnosis.findings.push_back(std::move(finding));
        }
        if (std::ranges::count(diagnosis.findings, Confidence::Certain, &Finding::confidence) > 1) {
            FixBuilder builder(pairing);
            for (const Explanation* explanation : inTurn(pairing, false)) {
                if (explanation->confidence == Confidence::Certain) {
                    builder.add(explanation->options[0]);
                }
            }
            diagnosis.allCertain = Diagnosis::Together{builder.plan().rules, effectOf(plan, builder.plan())};
        }
    }
    return diagnosis;
}

std::vector<Finding> openQuestions(const Plan& plan)
{
    return plan.model ? questionsBy(shortcutFor(plan).get(), plan) : std::vector<Finding>();
}

Diagnosis diagnose(const Plan& plan, const std::stop_token& stop)
{
    if (!plan.model) {
        return {};
    }
    const auto shortcut = shortcutFor(plan);
    const auto explain = [&stop](const Plan& each) { return explainKeyByKey(each, stop); };
    auto quick = shortcut && plan.keys.problems() > 0 ? shortcut->explanations(explain) : std::nullopt;
    Diagnosis diagnosis = quick ? std::move(*quick) : explain(plan);
    std::ranges::move(questionsBy(shortcut.get(), plan), std::back_inserter(diagnosis.findings));
    return diagnosis;
}

BestGuess guessRules(const Plan& plan)
{
    return guessWithAnswers(plan, {}).guess;
}

AnsweredGuess guessWithAnswers(const Plan& plan, const Answers& answers,
                               const std::function<bool(const Finding&)>& isSettled)
{
    const Pairing pairing = investigate(plan, {});
    // A fold or a decoding changes which keys there are, so all else is worked out afresh after it.
    for (const Explanation& explanation : pairing.explanations()) {
        const auto fix = (explanation.cause == Cause::Reparametrized || explanation.cause == Cause::Quantized) &&
                                 !explanation.options.empty()
                             ? FixBuilder(pairing).add(explanation.options[0])
                             : std::nullopt;
        if (const Plan folded = fix ? makePlan(plan.checkpoint, plan.model, fix->appliedTo(plan.rules)) : Plan();
            fix && !fix->rules.empty() && folded.outcomes[fix->position.value_or(folded.rules.size() - 1)].hits > 0) {
            AnsweredGuess rest = guessWithAnswers(folded, answers, isSettled);
            rest.guess.suggestions.insert(rest.guess.suggestions.begin(), findingOf(pairing, explanation))->fixes = {
                *fix};
            rest.choices.emplace(rest.choices.begin());
            return rest;
        }
    }
    FixBuilder builder(pairing);
    Answering answering(answers);
    AnsweredGuess result{{.rules = plan.rules}};
    BestGuess& guess = result.guess;
    const auto take = [&](Finding finding, const AnsweredGuess::Choice& choice) {
        annotate(finding, choice, finding.fixes[choice.fix]);
        guess.rules = finding.fixes[choice.fix].appliedTo(std::move(guess.rules));
        guess.suggestions.push_back(std::move(finding));
        result.choices.push_back(choice);
    };
    for (const Explanation* explanation : inTurn(pairing, true)) {
        if (explanation->confidence == Confidence::None) {
            continue;
        }
        const auto choice = explanation->confidence == Confidence::Question
                                ? answering.choiceFor(explanation->cause, explanation->options.size())
                                : AnsweredGuess::Choice();
        const auto fix = builder.add(explanation->options[choice.fix]);
        if (!fix && choice.isAnswered) {
            throw Error(ErrorKind::BadArgument, {},
                        fmt::format("no rules give that answer to '{}' without breaking other keys", choice.id),
                        "Write its rules by hand, and suggestions will build on them");
        }
        if (fix && (!fix->rules.empty() || fix->root || choice.isAnswered)) {
            Finding finding = findingOf(pairing, *explanation);
            std::ranges::transform(explanation->options, std::back_inserter(finding.fixes),
                                   [](const Option& option) { return Fix{option.fix.label}; });
            finding.fixes[choice.fix] = *fix;
            take(std::move(finding), choice);
        }
    }
    for (Finding& question : openQuestions(builder.plan())) {
        if (isSettled && isSettled(question)) {
            continue;
        }
        const auto choice = answering.choiceFor(question.cause, question.fixes.size());
        take(std::move(question), choice);
    }
    answering.requireAllUsed();
    for (const Explanation* explanation : inOrder(pairing)) {
        if (explanation->confidence == Confidence::None) {
            guess.unexplained.push_back(findingOf(pairing, *explanation));
        }
    }
    return result;
}

} // namespace ckptscope
