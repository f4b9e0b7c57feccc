// affine and neg-exp.

#include "core/remap/rules/transform.h"
#include "core/tensor/formulas.h"

#include <fmt/format.h>

#include <cmath>

namespace ckptscope::apply {
namespace {

struct Affine {
    double multiply = 1;
    double add = 0;
};

struct NegExp {
    bool inverse = false;
};

void changeEachElement(MatchedTensor& tensor, std::string python, const Formula& formula, const Json& inverse)
{
    tensor.change(op::Custom{{tensor.shape()},
                             {std::move(python)},
                             [formula](const auto& inputs) { return computed(inputs, formula); },
                             inverse.is_null() ? "" : inlineJson(inverse)});
}

void applyAffine(const Affine& affine, MatchedTensor& tensor)
{
    const Json inverse{
        {"rule", "affine"}, {"multiply", 1 / affine.multiply}, {"add", 0 - affine.add / affine.multiply}};
    changeEachElement(
        tensor, fmt::format("($0.double() * {} + {})", affine.multiply, affine.add),
        [affine](const double* x) { return *x * affine.multiply + affine.add; },
        affine.multiply == 0 ? Json() : inverse);
}

std::string describeAffine(const Affine& affine)
{
    return (affine.multiply == 1 ? "" : fmt::format(" × {}", affine.multiply)) +
           (affine.add == 0 ? "" : fmt::format(" {} {}", affine.add < 0 ? "−" : "+", std::abs(affine.add)));
}

void checkAffine(const Affine& affine)
{
    require(std::isfinite(affine.multiply) && std::isfinite(affine.add), "the numbers must be finite");
    require(affine.multiply != 1 || affine.add != 0, "it needs a number to multiply by, or one to add");
}

void applyNegExp(const NegExp& rule, MatchedTensor& tensor)
{
    changeEachElement(tensor, rule.inverse ? "$0.double().neg().log()" : "$0.double().exp().neg()",
                      [rule](const double* x) { return rule.inverse ? std::log(-*x) : -std::exp(*x); },
                      {{"rule", "neg-exp"}, {"inverse", !rule.inverse}});
}

} // namespace

RuleKind affineKind()
{
    return transformKind({
        .name = "affine",
        .summary = "multiply by a constant, and add one",
        .help = "Some codebases store a norm’s weight minus one, or fold a scale into a matrix.",
        .menuText = "Multiply or Add…",
        .blank = customRule<Affine>(),
        .fields = {field(&Affine::multiply, {"multiply", Type::Real, "&Multiply by", "1"}),
                   field(&Affine::add, {"add", Type::Real, "Then &add", "0"})},
        .describe = describeAffine,
        .check = checkAffine,
        .change = applyAffine,
    });
}

RuleKind negExpKind()
{
    return transformKind({
        .name = "neg-exp",
        .summary = "turn x into −exp(x), or back",
        .help = "Mamba stores A_log where other code stores A = −exp(A_log).",
        .blank = customRule<NegExp>(),
        .fields = {field(&NegExp::inverse, {"inverse", Type::Flag, "The &inverse, log(−x)"})},
        .describe = [](const NegExp& rule) -> std::string { return rule.inverse ? ", inverse" : ""; },
        .change = applyNegExp,
    });
}

} // namespace ckptscope::apply
