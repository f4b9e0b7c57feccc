#include "app/gui/findings/wording.h"

#include "app/gui/common/text.h"
#include "app/gui/document/examinations.h"
#include "core/text/wording.h"

#include <map>

namespace ckptscope::gui {
namespace {

const std::map<Cause, const char*>& causeTitles()
{
    static const std::map<Cause, const char*> titles{{Cause::WrongRoot, "Is this the right part of the file?"},
                                                     {Cause::Unrelated, "These look like two different models"},
                                                     {Cause::Conflict, "Two tensors land on one key"},
                                                     {Cause::Unreadable, "Some tensors cannot be read"},
                                                     {Cause::NeverSaved, "Some values were never saved"},
                                                     {Cause::LoraPairs, "There are LoRA pairs to merge"},
                                                     {Cause::Quantized, "The weights are quantized"},
                                                     {Cause::Unjoined, "How do the ranks’ parts fit together?"},
                                                     {Cause::Float8Scales, "There are float8 scales to apply"},
                                                     {Cause::Wrapper, "A wrapper has changed the names"},
                                                     {Cause::Peft, "PEFT has changed the names"},
                                                     {Cause::Spelling, "The names are spelt differently"},
                                                     {Cause::MovedScope, "A scope has moved"},
                                                     {Cause::Renamed, "Keys have other names"},
                                                     {Cause::Reshaped, "Tensors are shaped differently"},
                                                     {Cause::Transposed, "Tensors are transposed"},
                                                     {Cause::Fused, "One side has fused its tensors"},
                                                     {Cause::Stacked, "One side has stacked its tensors"},
                                                     {Cause::Vocabulary, "The vocabulary has another size"},
                                                     {Cause::TiedHead, "A tensor has more than one name"},
                                                     {Cause::TiedApart, "Tied keys would get different values"},
                                                     {Cause::StaleBuffer, "Buffers that are not learned"},
                                                     {Cause::NewLora, "The model has a new adapter"},
                                                     {Cause::NewHead, "The model has another head"},
                                                     {Cause::OtherDepth, "The number of layers differs"},
                                                     {Cause::OtherWidth, "The layers have another width"},
                                                     {Cause::OtherShape, "Shapes differ"},
                                                     {Cause::NotInCheckpoint, "Not in the checkpoint"},
                                                     {Cause::NotInModel, "Not in the model"},
                                                     {Cause::SecondCopy, "Which copy of the weights?"},
                                                     {Cause::Rotary, "Which rotary order?"},
                                                     {Cause::SquareTranspose, "Are the square matrices transposed?"},
                                                     {Cause::QkvLayout, "How are q, k and v laid out?"},
                                                     {Cause::FusedOrder, "In which order are the parts?"},
                                                     {Cause::ShiftedNumbers, "Are the layers numbered alike?"},
                                                     {Cause::OtherMeaning, "Does this name mean the same?"},
                                                     {Cause::Companions, "Tensors that belong to a weight"},
                                                     {Cause::Reparametrized, "Weights are stored in parts"},
                                                     {Cause::Positions, "The number of positions differs"},
                                                     {Cause::Values, "Values show how to map these"},
                                                     {Cause::UnrelatedValues, "The values are unrelated"}};
    return titles;
}

} // namespace

QString titleOf(const Finding& finding)
{
    return finding.blamedRule ? QObject::tr("Rule %1 drops what the model needs").arg(*finding.blamedRule + 1)
                              : QObject::tr(causeTitles().at(finding.cause));
}

QString titleOf(const Doubt& doubt)
{
    static const std::map<std::string_view, const char*> titles{
        {damageDoubt, "Damaged values would be exported"},      {failedRunDoubt, "The two models disagree"},
        {"names_only", "Only names and shapes speak for this"}, {"unknown_shape", "Some shapes are not known"},
        {"flat_order", "Is this the model that was trained?"},  {"guessed_rule", "A rule is a guess"},
        {"left_behind", "Is something needed left behind?"},    {"rule", "A rule does not do what it says"},
        {"unexplained", "Values speak against these keys"},     {"not_in_example", "The example had no such keys"},
        {"other_size", "The example had another size"}};
    const auto cause = std::ranges::find(causeTitles(), doubt.about, [](const auto& each) { return idOf(each.first); });
    return QObject::tr(titles.contains(doubt.about)   ? titles.at(doubt.about)
                       : cause != causeTitles().end() ? cause->second
                                                      : "Check this before you export");
}

QString keysOf(const Finding& finding)
{
    QStringList sides{shown(finding.checkpointKeys), shown(finding.modelKeys)};
    sides.removeAll("");
    sides.removeDuplicates();
    return sides.join(" → ");
}

QString buttonText(const Finding& finding, const Fix& fix)
{
    const auto all = [&fix](const auto& holds) { return !fix.rules.empty() && std::ranges::all_of(fix.rules, holds); };
    const auto allDo = [&all](const QString& verb) {
        return all([&verb](const Rule& rule) { return ruleWords(rule).first == verb; });
    };
    QString text = shown(fix.label);
    if (allDo(QObject::tr("strip prefix"))) {
        text = QObject::tr("Strip prefix");
    } else if (allDo(QObject::tr("add prefix"))) {
        text = QObject::tr("Add prefix");
    } else if (allDo("keep")) {
        text = finding.cause == Cause::NewHead ? QObject::tr("Use the model’s head")
                                               : QObject::tr("Use the model’s values");
    } else if (!text.contains(' ') || finding.cause == Cause::Values) { // a bare verb
        const auto keys = std::ssize(finding.targets.empty() || allDo("drop") ? finding.sources : finding.targets);
        const bool alsoChanges = finding.cause == Cause::Values && std::ranges::any_of(fix.rules, changesTensors);
        text = (alsoChanges ? QObject::tr("Convert") : text.section(' ', 0, 0)) + " " + shown(counted(keys, "key"));
    }
    return text + (fix.needsEditing ? "…" : "");
}

QString fixText(const Fix& fix)
{
    constexpr qsizetype mostRules = 14;
    QStringList lines;
    std::ranges::transform(fix.rules, std::back_inserter(lines), ruleLine);
    if (lines.size() > mostRules) {
        lines = lines.first(mostRules) << QObject::tr("and %1 more").arg(lines.size() - mostRules);
    }
    lines.prepend(shown(fix.label) + (fix.effect.fixed + fix.effect.placed + fix.effect.kept > 0
                                          ? ": " + shown(describe(fix.effect))
                                          : ""));
    return lines.join('\n');
}

} // namespace ckptscope::gui
