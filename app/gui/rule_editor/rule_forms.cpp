#include "app/gui/rule_editor/rule_forms.h"

#include <QCoreApplication>

namespace ckptscope::gui {
namespace {

using Type = FieldSpec::Type;

QString tr(const char* text)
{
    return QCoreApplication::translate("RuleForm", text);
}

std::vector<RuleForm> makeForms()
{
    const FieldSpec keys{"keys", Type::Text, tr("&Keys"), {}, Completion::Checkpoint};
    const FieldSpec from{"from", Type::Text, tr("&Keys"), {}, Completion::Checkpoint};
    const FieldSpec to{"to", Type::Text, tr("&Become"), tr("empty removes the match"), Completion::Model};
    const FieldSpec whole{"to", Type::Text, tr("&Become"), {}, Completion::Model};
    const FieldSpec fromParts{"from", Type::TextList, tr("&Parts, in order"), {}, Completion::Checkpoint};
    const FieldSpec toParts{"to", Type::TextList, tr("&Parts, in order"), {}, Completion::Model};
    const FieldSpec syntax{
        .name = "syntax",
        .type = Type::Choice,
        .label = tr("&Syntax"),
        .choices = {{"", tr("Segments")}, {"prefix", tr("Plain prefix")}, {"regex", tr("Regular expression")}}};
    const FieldSpec replace{"replace", Type::Flag, tr("Re&place what already has the new name")};
    const FieldSpec dim{"dim", Type::Number, tr("&Dimension"), tr("0; the last is -1")};
    const FieldSpec groups{"groups", Type::Number, tr("&Groups"), tr("1; for Megatron’s QKV, the key-value heads")};
    const QString groupsHelp = tr("With groups, the dimension is that many stretches, and each holds a share of every "
                                  "part. No shape shows whether this is so: see the code that saved the weights.");
    return {
        {"map", tr("rename checkpoint keys"), {}, {from, to, syntax, replace}},
        {"copy",
         tr("rename, and leave the source in place"),
         {},
         {from,
          to,
          syntax,
          replace,
          {"original", Type::Flag, tr("Take the keys as sa&ved, whatever earlier rules did")}}},
        {"drop", tr("exclude checkpoint keys"), {}, {keys, syntax}},
        {"keep",
         tr("exclude model keys, which keep their own values"),
         {},
         {{"keys", Type::Text, tr("&Keys"), {}, Completion::Model}, syntax}},
        {"scope-map",
         tr("FunASR’s prefix pairs"),
         tr("Plain-text prefixes: source,target,source,target. None is the empty prefix. FunASR always ends the list "
            "with module.,None"),
         {{"pairs", Type::Pairs, tr("&Pairs")}}},
        {"split",
         tr("cut a tensor into parts"),
         groupsHelp,
         {from,
          toParts,
          dim,
          {"sizes", Type::Numbers, tr("Si&zes"), tr("the model’s, or else equal")},
          groups,
          syntax}},
        {"concat", tr("join parts into one tensor"), groupsHelp, {fromParts, whole, dim, groups, syntax}},
        {"stack",
         tr("join parts along a new dimension"),
         tr("One part with an index that the new name leaves out, as in experts.{e}.w1, stands for all its numbers."),
         {fromParts, whole, dim, syntax}},
        {"unstack",
         tr("make a tensor of each index"),
         tr("Name each part, or give one name with a new index, as in experts.{e}.w1."),
         {from, toParts, dim, syntax}},
        {"transpose",
         tr("swap or reorder dimensions"),
         tr("Biases and other vectors are left as they are."),
         {keys,
          {"dims", Type::Numbers, tr("S&wap"), "0, 1"},
          {"order", Type::Numbers, tr("Or re&order all"), tr("such as 3, 2, 0, 1")},
          syntax}},
        {"reshape",
         tr("the same values in another shape"),
         tr("Values keep their order, so this cannot stand in for a transpose."),
         {keys, {"shape", Type::Numbers, tr("S&hape"), tr("the model’s; one size may be -1")}, syntax}},
        {"swap-halves", tr("exchange the two halves of a dimension"), {}, {keys, dim, syntax}},
        {"rope-permute",
         tr("change the rotary layout of q and k"),
         tr("Meta’s code rotates neighbouring pairs, and transformers the two halves of a head. Both q and k need "
            "this."),
         {keys,
          {.name = "to",
           .type = Type::Choice,
           .label = tr("&To"),
           .choices = {{"halves", tr("Halves, as in transformers")}, {"pairs", tr("Pairs, as in Meta’s code")}}},
          {"head_size", Type::Number, tr("&Head size"), tr("from the config")},
          {"heads", Type::Number, tr("Or number &of heads")},
          dim,
          syntax}},
        {"resize",
         tr("trim or pad a dimension"),
         tr("Rows go from, or are added at, the end."),
         {keys,
          dim,
          {"size", Type::Number, tr("Si&ze"), tr("the model’s")},
          {.name = "fill",
           .type = Type::Choice,
           .label = tr("New rows &hold"),
           .choices = {{"", tr("Nothing: only trim")},
                       {"zeros", tr("Zeros")},
                       {"mean", tr("The mean row")},
                       {"model", tr("The model’s own values")}}},
          syntax}},
        {"merge-lora",
         tr("fold LoRA pairs into their weights"),
         tr("Give an adapter folder and nothing else. For pairs inside the checkpoint, give the lora_alpha that they "
            "were trained with: no file holds it."),
         {{"alpha", Type::Number, tr("&Alpha")},
          {"alpha_pattern", Type::Object, tr("Alpha by &module"), R"({"q_proj": 32})"},
          {"rslora", Type::Flag, tr("rs&LoRA: divide by the root of the rank")},
          {"fan_in_fan_out", Type::Flag, tr("&Weights are stored [in, out], as in GPT-2")},
          {"name", Type::OptionalText, tr("Adap&ter name"), tr("needed only if there are several")},
          {"adapter", Type::Folder, tr("Or adapter &folder")}}},
        {"dequantize",
         tr("apply float8 scales"),
         tr("Multiplies each float8 weight by its weight_scale or weight_scale_inv."),
         {{"block", Type::Numbers, tr("&Block"), tr("from the config or the shapes, such as 128, 128")}}},
    };
}

} // namespace

const std::vector<RuleForm>& ruleForms()
{
    static const std::vector<RuleForm> forms = makeForms();
    return forms;
}

QString syntaxHelp(const QString& syntax)
{
    if (syntax == "prefix") {
        return tr("Plain text at the front of a key: layers.1 also matches layers.10");
    }
    if (syntax == "regex") {
        return tr(R"(An RE2 regular expression. Groups are \1, \2 in the replacement.)");
    }
    return tr("Whole segments, anywhere in a key. ^ start, $ end, * one segment, ** any number, (a|b) either, "
              "{i} a number, {i:24-31} a range, {i+16} arithmetic.");
}

} // namespace ckptscope::gui
