#pragma once

#include "core/remap/rules/kind.h"

/// What the rules that change a tensor under its own name have in common.
namespace ckptscope::apply {

/// One tensor that such a rule matches.
class MatchedTensor {
public:
    MatchedTensor(Item& item, WorkingSet& working) : m_item(item), m_working(working) {}

    const std::string& key() const { return m_item.key; }
    const Shape& shape() const { return m_item.tensor->shape(); }
    /// Throws an Error if it has no such dimension.
    size_t dim(int64_t given) const { return dimensionOf(given, shape().size()); }
    /// The model's tensor of its name. If there is none, the Error says what was `wanted` of it: "shape".
    Tensor inModel(std::string_view wanted) const;
    WorkingSet& working() const { return m_working; }

    /// `fromModel` becomes the operation's second input.
    void change(const Operation& operation, const Tensor& fromModel = nullptr);

private:
    Item& m_item;
    WorkingSet& m_working;
};

/// As RuleKind, less all that concerns the rule's pattern.
struct TransformKind {
    std::string_view name;
    std::string_view summary;
    std::string_view help{};
    std::string_view menuText;
    Rule::Action blank;
    std::vector<FieldSpec> fields;
    /// What follows the pattern: ", dim 1".
    OfFields<std::string> describe;
    OfFields<void> check{};
    /// May leave the tensor as it is. If it throws an Error, the tensor is made unreadable, as it would still load.
    OfFields<void, MatchedTensor&> change;
};

RuleKind transformKind(TransformKind own);

} // namespace ckptscope::apply
