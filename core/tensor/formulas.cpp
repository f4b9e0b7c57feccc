#include "core/tensor/formulas.h"

#include "core/io/error.h"
#include "core/io/lazy.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/convert.h"
#include "core/tensor/operation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ckptscope {
namespace {

/// Calls `visit(place, value)` for a range of the flattened tensor, with little in memory at a time.
template <typename Visit>
void forEachValue(const Recipe& tensor, int64_t first, int64_t count, Visit visit)
{
    constexpr int64_t slabElements = int64_t{1} << 18;
    for (int64_t at = first; at < first + count;) {
        for (const Box& box : boxesOfRange(tensor.shape(), at, std::min(slabElements, first + count - at))) {
            for (const double value : readDoubles(tensor, box)) {
                visit(at++, value);
            }
        }
    }
}

/// A box of a tensor that repeats along its dimensions of size 1.
std::vector<double> readRepeated(const Recipe& tensor, const Box& box)
{
    Box own = box;
    for (size_t dim = 0; dim < box.size.size(); ++dim) {
        if (tensor.shape()[dim] == 1) {
            own.start[dim] = 0;
            own.size[dim] = 1;
        }
    }
    std::vector<double> values = readDoubles(tensor, own);
    int64_t inner = 1;
    for (size_t dim = box.size.size(); dim-- > 0; inner *= box.size[dim]) {
        if (own.size[dim] != box.size[dim]) {
            std::vector<double> repeated(values.size() * box.size[dim]);
            for (int64_t run = 0; run * inner < std::ssize(repeated); ++run) {
                std::copy_n(&values[run / box.size[dim] * inner], inner, &repeated[run * inner]);
            }
            values = std::move(repeated);
        }
    }
    return values;
}

class Computed : public Recipe {
public:
    Computed(const std::vector<Tensor>& inputs, Formula formula)
        : Recipe(wideTypeOf({inputs[0]}), inputs[0]->shape(), inputs),
          m_arity(inputs.size()),
          m_formula(std::move(formula))
    {
        setNominalDType(inputs[0]->nominalDType());
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        std::vector<std::vector<double>> columns;
        for (size_t index = 0; index < m_arity; ++index) {
            columns.push_back(readRepeated(input(index), box));
        }
        std::vector<double> values(m_arity);
        for (size_t place = 0; place < columns[0].size(); ++place) {
            for (size_t index = 0; index < m_arity; ++index) {
                values[index] = columns[index][place];
            }
            const double result = columns[0][place] = m_formula(values.data());
            if (!std::isfinite(result) &&
                std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
                throw Error(
                    ErrorKind::Refused, {},
                    fmt::format("a rule that computes would make {} of the finite {}", result, fmt::join(values, ", ")),
                    "Check that it matches only the keys that it should, and that their values are sound");
            }
        }
        storeDoubles(columns[0], dtype(), out);
    }

private:
    size_t m_arity;
    Formula m_formula;
};

class Norms : public Recipe {
public:
    Norms(const Tensor& tensor, std::optional<size_t> dim, Shape shape)
        : Recipe(wideTypeOf({tensor}), std::move(shape), {tensor}),
          m_dim(dim),
          m_inner(dim ? contiguousStrides(tensor->shape())[*dim] : tensor->count()),
          m_all([this] { return normsIn(0, input().count(), count()); })
    {
        setNominalDType(tensor->nominalDType());
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t first = m_dim ? box.start[*m_dim] : 0;
        const int64_t size = elementCount(box.size);
        if (m_dim == 0) { // the norms of a few rows need only those rows
            storeDoubles(normsIn(first * m_inner, size * m_inner, size), dtype(), out);
        } else {
            storeDoubles(std::span(m_all.get()).subspan(first, size), dtype(), out);
        }
    }

private:
    std::vector<double> normsIn(int64_t first, int64_t elements, int64_t norms) const
    {
        std::vector<double> sums(norms);
        forEachValue(input(), first, elements,
                     [&](int64_t place, double value) { sums[(place - first) / m_inner % norms] += value * value; });
        std::ranges::transform(sums, sums.begin(), [](double sum) { return std::sqrt(sum); });
        return sums;
    }

    std::optional<size_t> m_dim;
    int64_t m_inner;
    Lazy<std::vector<double>> m_all;
};

class SingularValue : public Recipe {
public:
    /// The inputs are u, v and then the matrices.
    SingularValue(const std::vector<Tensor>& inputs, size_t rank)
        : Recipe(DType::F64, Shape(rank, 1), inputs), m_value([this, count = inputs.size()] { return compute(count); })
    {
    }

    void readBox(const Box& /*box*/, std::byte* out) const override { storeDoubles({&m_value.get(), 1}, dtype(), out); }

private:
    double compute(size_t inputs) const
    {
        const std::vector<double> u = readDoubles(input(0), Box::whole(input(0).shape()));
        const std::vector<double> v = readDoubles(input(1), Box::whole(input(1).shape()));
        std::vector<std::pair<double, double>> sigmasAndNorms;
        for (size_t index = 2; index < inputs; ++index) {
            std::vector<double> product(u.size());
            forEachValue(input(index), 0, input(index).count(), [&](int64_t place, double value) {
                product[place / v.size()] += value * v[place % v.size()];
            });
            sigmasAndNorms.emplace_back(
                std::inner_product(u.begin(), u.end(), product.begin(), 0.0),
                std::sqrt(std::inner_product(product.begin(), product.end(), product.begin(), 0.0)));
        }
        // Each forward pass leaves u pointing along the product of its matrix and v.
        constexpr double leastCosine = 0.95;
        const auto [sigma, norm] = std::ranges::max(sigmasAndNorms);
        if (sigmasAndNorms.size() > 1 && sigma < leastCosine * norm) {
            throw Error(ErrorKind::Refused, {},
                        "the vectors of a spectral norm do not show which dimension it is along",
                        R"(Give fold-spectral-norm "dim": 0, or 1 for a transposed convolution)");
        }
        return sigma;
    }

    Lazy<double> m_value;
};

class Blended : public Recipe {
public:
    Blended(const Tensor& tensor, Shape shape, size_t dim, std::vector<Blend> blends)
        : Recipe(wideTypeOf({tensor}), std::move(shape), {tensor}), m_dim(dim), m_blends(std::move(blends))
    {
        setNominalDType(tensor->nominalDType());
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t inner = contiguousStrides(box.size)[m_dim];
        const int64_t rows = box.size[m_dim];
        std::vector<double> values(elementCount(box.size));
        for (int64_t row = 0; row < rows; ++row) {
            const auto& [first, weights] = m_blends[box.start[m_dim] + row];
            Box from = box;
            from.start[m_dim] = first;
            from.size[m_dim] = std::ssize(weights);
            const std::vector<double> given = readDoubles(input(), from);
            for (int64_t run = 0; run * inner < std::ssize(given); ++run) {
                double* sums = &values[(run / std::ssize(weights) * rows + row) * inner];
                for (int64_t i = 0; i < inner; ++i) {
                    sums[i] += weights[run % weights.size()] * given[run * inner + i];
                }
            }
        }
        storeDoubles(values, dtype(), out);
    }

private:
    size_t m_dim;
    std::vector<Blend> m_blends;
};

class Generated : public Recipe {
public:
    Generated(DType dtype, Shape shape, std::function<double(int64_t, int64_t)> element)
        : Recipe(dtype, std::move(shape)), m_element(std::move(element))
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t columns = shape().empty() ? 1 : shape().back();
        const int64_t rows = shape().size() < 2 ? 1 : shape()[shape().size() - 2];
        std::vector<double> values;
        forEachRun(shape(), box, [&](int64_t first, int64_t count) {
            for (int64_t place = first; place < first + count; ++place) {
                values.push_back(m_element(place / columns % rows, place % columns));
            }
        });
        if (isFloat(dtype())) {
            return storeDoubles(values, dtype(), out);
        }
        for (const double value : values) {
            const auto whole = static_cast<int64_t>(value);
            std::memcpy(out, &whole, sizeOf(dtype())); // its low bytes come first
            out += sizeOf(dtype());
        }
    }

private:
    std::function<double(int64_t, int64_t)> m_element;
};

} // namespace

Tensor computed(const std::vector<Tensor>& inputs, Formula formula)
{
    const Shape& shape = inputs[0]->shape();
    for (const Tensor& input : inputs) {
        requireWideFloat(*input);
        if (!std::ranges::equal(input->shape(), shape,
                                [](int64_t own, int64_t all) { return own == all || own == 1; })) {
            unfit(fmt::format("{} does not go with {}", shapeText(input->shape()), shapeText(shape)));
        }
    }
    return std::make_shared<Computed>(inputs, std::move(formula));
}

Tensor normsOf(const Tensor& tensor, std::optional<size_t> dim)
{
    requireWideFloat(*tensor);
    if (tensor->count() == 0) {
        unfit("it has no elements");
    }
    Shape shape(tensor->shape().size(), 1);
    if (dim) {
        shape[*dim] = tensor->shape()[*dim];
    }
    return std::make_shared<Norms>(tensor, dim, std::move(shape));
}

Tensor singularValue(const std::vector<Tensor>& matrices, const Tensor& u, const Tensor& v, size_t rank)
{
    std::vector<Tensor> inputs{u, v};
    inputs.insert(inputs.end(), matrices.begin(), matrices.end());
    std::ranges::for_each(inputs, [](const Tensor& input) { requireWideFloat(*input); });
    return std::make_shared<SingularValue>(inputs, rank);
}

Tensor blended(const Tensor& tensor, size_t dim, std::vector<Blend> blends)
{
    requireWideFloat(*tensor);
    Shape shape = tensor->shape();
    shape[dim] = std::ssize(blends);
    return std::make_shared<Blended>(tensor, std::move(shape), dim, std::move(blends));
}

Tensor generated(DType dtype, Shape shape, std::function<double(int64_t row, int64_t column)> element)
{
    return std::make_shared<Generated>(dtype, std::move(shape), std::move(element));
}

bool canGenerate(DType dtype)
{
    return (isFloat(dtype) && !isFloat8(dtype)) || dtype == DType::I64 || dtype == DType::I32 || dtype == DType::U8 ||
           dtype == DType::Bool;
}

} // namespace ckptscope
