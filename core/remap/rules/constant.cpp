// constant.

#include "core/io/error.h"
#include "core/remap/rules/kind.h"
#include "core/tensor/formulas.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace ckptscope::apply {
namespace {

enum class Filling : uint8_t { Value, Causal, Count };

struct Constant {
    std::string from{};
    std::string to{};
    Filling fill = Filling::Value;
    double value = 0;
    std::optional<Shape> shape{};
    std::string dtype{};
};

std::optional<DType> typeNamedBy(const Constant& rule)
{
    return dtypeOfTorchName(rule.dtype.empty() ? "float32" : rule.dtype);
}

bool canHold(DType dtype, double value)
{
    if (isFloat(dtype)) {
        return dtype == DType::F64 ||
               std::abs(value) <= (dtype == DType::F16 ? 65504 : std::numeric_limits<float>::max());
    }
    const double largest = dtype == DType::Bool ? 1 : dtype == DType::U8 ? 255 : 1e9;
    return value == std::trunc(value) && value <= largest && value >= (sizeOf(dtype) == 1 ? 0 : -largest);
}

op::Custom constantOf(const Constant& rule, const Tensor& wanted)
{
    if (!rule.shape && !wanted) {
        unfit("no model gives its shape, so the rule must");
    }
    const Shape shape = rule.shape ? *rule.shape : wanted->shape();
    const DType dtype =
        rule.dtype.empty() && wanted && canGenerate(wanted->dtype()) ? wanted->dtype() : *typeNamedBy(rule);
    if (shape.size() < (rule.fill == Filling::Causal ? 2 : rule.fill == Filling::Count ? 1 : 0)) {
        unfit("it has too few dimensions for that");
    }
    if (!canHold(dtype, rule.value)) {
        unfit(fmt::format("{} cannot hold {}", shortName(dtype), rule.value));
    }
    const std::string python =
        rule.fill == Filling::Causal ? fmt::format("torch.ones({}).tril()", pythonTuple(shape))
        : rule.fill == Filling::Count
            ? fmt::format("torch.arange({}).expand({})", shape.back(), pythonTuple(shape))
            : fmt::format("torch.full({}, {}, dtype=torch.float64)", pythonTuple(shape), rule.value);
    const auto element = [fill = rule.fill, value = rule.value](int64_t row, int64_t column) {
        return fill == Filling::Value ? value : static_cast<double>(fill == Filling::Count ? column : column <= row);
    };
    return {{shape}, {fmt::format("{}.to(torch.{})", python, infoOf(dtype).torchName)}, [=](const auto& /*inputs*/) {
                return generated(dtype, shape, element);
            }};
}

void runConstant(const Constant& rule, WorkingSet& working)
{
    const auto pattern = working.pattern(Syntax::Segments, rule.from, rule.to);
    std::unordered_set<std::string> made;
    std::vector<Item> next;
    for (Item& each : working.items()) {
        const Item& item = next.emplace_back(std::move(each));
        const auto key = working.newKey(*pattern, item.key);
        if (!key || !made.insert(*key).second) {
            continue;
        }
        try {
            Item constant = working.derived({&item}, *key, constantOf(rule, working.expected(*key)));
            constant.sources.clear(); // the key beside it only gave it a name
            constant.rules = {constant.rules.back()};
            constant.isCopy = true;
            next.push_back(std::move(constant));
        } catch (const Error& error) {
            working.report(fmt::format("it cannot make '{}': {}", *key, error.cause()));
        }
    }
    working.items() = std::move(next);
}

void checkConstant(const Constant& rule)
{
    compilePattern(Syntax::Segments, rule.from, rule.to);
    require(allPositive(rule.shape.value_or(Shape())), "the sizes must be positive");
    require(std::isfinite(rule.value), "the value must be finite");
    require(rule.fill == Filling::Value || rule.value == 0, "a mask or a count takes no value");
    require(typeNamedBy(rule) && canGenerate(*typeNamedBy(rule)),
            "the dtype is float64, float32, float16, bfloat16, int64, int32, uint8 or bool");
}

std::string describeConstant(const Constant& rule)
{
    return fmt::format("{}, {}", rule.to,
                       rule.fill == Filling::Causal  ? "a causal mask"
                       : rule.fill == Filling::Count ? "counting from 0"
                                                     : fmt::format("all {}", rule.value));
}

} // namespace

RuleKind constantKind()
{
    return {
        .name = "constant",
        .summary = "make a constant tensor or a causal mask",
        .help = "It makes one beside each key that matches, and leaves that key as it is.",
        .blank = customRule<Constant>(),
        .fields = {field(&Constant::from, {"from", Type::Text, "Beside the &keys", {}, Completion::Checkpoint}),
                   field(&Constant::to, {"to", Type::Text, "&Make", {}, Completion::Model}),
                   field(&Constant::fill, {.name = "fill",
                                           .type = Type::OptionalChoice,
                                           .label = "It &holds",
                                           .choices = {{"value", "One value", 0},
                                                       {"causal", "Ones on and below the diagonal", 1},
                                                       {"count", "0, 1, 2 and so on in each row", 2}}}),
                   field(&Constant::value, {"value", Type::Real, "&Value", "0"}),
                   field(&Constant::shape, {"shape", Type::Wholes, "&Shape", "the model’s"}),
                   field(&Constant::dtype, {"dtype", Type::OptionalText, "&Type", "the model’s, or else float32"})},
        .describe = describeConstant,
        .check = checkConstant,
        .run = runConstant,
    };
}

} // namespace ckptscope::apply
