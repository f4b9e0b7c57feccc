#pragma once

#include "core/remap/rules/field.h"
#include "core/remap/rules/working_set.h"

namespace ckptscope {

/// A function of a rule's own struct, such as a SplitRule, that is called with the whole action.
template <typename Result, typename... Rest>
class OfFields : public std::function<Result(const Rule::Action&, Rest...)> {
public:
    OfFields() = default;

    template <typename Callable>
        requires(!std::same_as<Callable, OfFields>)
    OfFields(Callable callable)
    {
        bind(std::function(std::move(callable)));
    }

private:
    template <typename Fields>
    void bind(std::function<Result(const Fields&, Rest...)> callable)
    {
        std::function<Result(const Rule::Action&, Rest...)>& self = *this;
        if constexpr (std::same_as<Fields, Rule::Action>) {
            self = std::move(callable);
        } else {
            self = [callable = std::move(callable)](const Rule::Action& action, Rest... rest) {
                return callable(fieldsOf<Fields>(action), rest...);
            };
        }
    }
};

/// All that the rest of ckptscope knows about a kind of rule.
struct RuleKind {
    /// As in a rules file.
    std::string_view name;
    /// What it does, in a few words.
    std::string_view summary;
    std::string_view help{};
    /// Set if the window offers it in the menu of a key.
    std::string_view menuText{};
    /// A rule of this kind with nothing filled in, whose values are the defaults.
    Rule::Action blank;
    /// In the order in which they are written.
    std::vector<FieldSpec> fields;
    /// Otherwise it acts on names alone.
    bool changesTensors = true;

    /// "blocks → layers".
    OfFields<std::string> describe;
    /// Throws an Error if the rule could never be applied, whatever the keys are. May be left out.
    OfFields<void> check{};
    OfFields<void, apply::WorkingSet&> run;
};

namespace apply {

/// The blank of a kind whose struct is not one of those in rule.h.
template <typename Fields>
Rule::Action customRule()
{
    return CustomRule{.fields = Fields()};
}

/// For a check.
void require(bool holds, std::string_view why);
bool allPositive(const Shape& sizes);

/// For a description: "/a.*b/", and ", dim 1, 8 groups".
std::string patternText(const std::string& text, Syntax syntax);
std::string alongText(int64_t dim, int64_t groups = 1);

} // namespace apply
} // namespace ckptscope
