#pragma once

#include "core/remap/rule.h"
#include "core/text/json.h"

/// The fields of a rule. Its parser, its writer and its form in the window all follow from these.
namespace ckptscope {

/// The struct of this type inside an action, which must have one.
template <typename Fields, typename Action>
auto& fieldsOf(Action& action)
{
    if constexpr (std::same_as<Fields, TransformRule>) {
        auto* custom = std::get_if<CustomRule>(&action);
        return custom ? *custom : std::get<TransformRule>(action);
    } else if constexpr (std::same_as<Fields, LoraSettings>) {
        return std::get<MergeLoraRule>(action).settings;
    } else if constexpr (std::constructible_from<Rule::Action, std::in_place_type_t<Fields>>) {
        return std::get<Fields>(action);
    } else if constexpr (std::constructible_from<Transform, std::in_place_type_t<Fields>>) {
        return std::get<Fields>(std::get<TransformRule>(action).transform);
    } else {
        return *std::any_cast<Fields>(&std::get<CustomRule>(action).fields);
    }
}

struct FieldSpec {
    /// Text, TextList and Pairs are required, and so is a Choice unless it is an OptionalChoice.
    enum class Type : uint8_t {
        Text,
        OptionalText,
        TextList,
        Whole,
        Wholes,
        Real,
        Reals,
        Flag,
        Choice,
        OptionalChoice,
        Folder,
        Pairs,
        NumbersByName,
    };
    /// Whose keys complete what is typed.
    enum class Completion : uint8_t { None, Checkpoint, Model };
    struct Choice {
        /// As in a rules file. An empty word leaves the field out.
        std::string_view word;
        std::string_view label;
        int value = 0;
    };

    /// As in a rules file.
    std::string_view name;
    Type type = Type::Text;
    /// With & before the letter of its shortcut. A field without one is not in the form.
    std::string_view label{};
    /// What an empty field means.
    std::string_view hint{};
    Completion completion = Completion::None;
    std::vector<Choice> choices{};
    /// A value is JSON that suits the type, with a number for a choice. It is null where nothing is set.
    std::function<Json(const Rule::Action&)> get{};
    std::function<void(Rule::Action&, const Json&)> set{};
};

namespace apply {

using Type = FieldSpec::Type;
using Completion = FieldSpec::Completion;

/// Binds a field to the member that holds it.
template <typename Fields, typename Value>
FieldSpec field(Value Fields::* member, FieldSpec spec)
{
    constexpr bool isOptional = requires(Value value) { value.has_value(); };
    spec.get = [member](const Rule::Action& action) {
        const Value& value = fieldsOf<Fields>(action).*member;
        if constexpr (isOptional) {
            return value ? Json(*value) : Json();
        } else {
            return Json(value);
        }
    };
    spec.set = [member](Rule::Action& action, const Json& json) {
        if constexpr (isOptional) {
            fieldsOf<Fields>(action).*member = json.get<typename Value::value_type>();
        } else if constexpr (std::same_as<Value, bool>) { // may be a choice of two
            fieldsOf<Fields>(action).*member = json == true || json == 1;
        } else {
            fieldsOf<Fields>(action).*member = json.get<Value>();
        }
    };
    return spec;
}

template <typename Fields>
FieldSpec keysField(std::string Fields::* member, std::string_view name = "keys",
                    Completion of = Completion::Checkpoint)
{
    return field(member, {name, Type::Text, "&Keys", {}, of});
}

template <typename Fields>
FieldSpec syntaxField(Syntax Fields::* member)
{
    return field(member, {.name = "syntax",
                          .type = Type::OptionalChoice,
                          .label = "&Syntax",
                          .choices = {{"segments", "Segments", static_cast<int>(Syntax::Segments)},
                                      {"prefix", "Plain prefix", static_cast<int>(Syntax::Prefix)},
                                      {"regex", "Regular expression", static_cast<int>(Syntax::Regex)}}});
}

template <typename Fields>
FieldSpec dimField(int64_t Fields::* member)
{
    return field(member, {"dim", Type::Whole, "&Dimension", "0; the last is -1"});
}

template <typename Fields>
FieldSpec groupsField(int64_t Fields::* member)
{
    return field(member, {"groups", Type::Whole, "&Groups", "1; for Megatron’s QKV, the key-value heads"});
}

constexpr std::string_view groupsHelp =
    "With groups, the dimension is that many stretches, and each holds a share of every part. No shape shows whether "
    "this is so: see the code that saved the weights.";

} // namespace apply
} // namespace ckptscope
