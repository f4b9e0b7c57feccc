#pragma once

#include "core/remap/rules/working_set.h"
#include "core/tensor/codes.h"
#include "core/tensor/formulas.h"

/// For the weights that take several steps to make, so that each step is written once for ckptscope and for Python.
namespace ckptscope::terms {

/// A tensor, and the PyTorch expression that gives the same.
struct Term {
    Tensor tensor{};
    std::string python{};

    explicit operator bool() const { return tensor != nullptr; }
    const Shape& shape() const { return tensor->shape(); }
    DType dtype() const { return tensor->dtype(); }
};

/// Collects the items that one weight is worked out from. The first is the weight as stored.
class Derivation {
public:
    Term of(const Item& item);
    const std::vector<const Item*>& inputs() const { return m_inputs; }
    /// As one step of the current rule.
    Item finish(apply::WorkingSet& working, std::string key, const Term& weight, std::string scheme) const;

private:
    std::vector<const Item*> m_inputs;
};

// Each does what its namesake in core/tensor does, and throws an Error if the shapes do not suit.

Term reshaped(const Term& term, const Shape& shape);
Term permuted(const Term& term, const Shape& order);
/// `python` has {0}, {1} and so on for the terms, in fp64.
Term computed(const std::vector<Term>& terms, const std::string& python, Formula formula);
Term normsOf(const Term& term, size_t dim);
/// `left @ right` in fp64. Each has its first dimension as its rows, and all others as its columns.
Term productOf(const Term& left, const Term& right);

Term unpacked(const Term& words, int bits, int64_t length, kernels::BitOrder order = kernels::BitOrder::LowFirst);
/// Of a matrix, or of a stack of them.
Term transposed(const Term& term);
/// The transpose of the `length` codes of 4 bits in each row. The words are turned first, as they are fewer.
Term unpackedAndTransposed(const Term& words, int64_t length, kernels::BitOrder order);
Term lookedUp(const Term& codes, const Term& values);
Term table(std::span<const float> values);
Term powersOfTwo(const Term& exponents);
Term pickedColumns(const Term& matrix, const Term& columns);
Term decodedByBlocks(const Term& codes, const Term& scales, const Term& zeros, const Shape& block);
Term roundedTo(const Term& term, DType dtype);

/// Throws an Error that names the tensor as `what`.
void requireType(const Term& term, DType dtype, size_t rank, std::string_view what);

} // namespace ckptscope::terms
