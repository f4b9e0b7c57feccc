// A matrix plus the product of two thin ones.

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/recently_read.h"
#include "core/kernels/products.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

struct Factors {
    std::vector<double> left;
    kernels::Panels right;
};

class WithProduct : public Recipe {
public:
    WithProduct(const Tensor& matrix, const Tensor& left, const Tensor& right, double scale)
        : Recipe(wideTypeOf({matrix}), matrix->shape(), {matrix, left, right}), m_scale(scale)
    {
        setNominalDType(matrix->nominalDType());
        setTransposed(matrix->isTransposed()); // the factors are held in memory
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const std::shared_ptr<const Factors> own =
            m_factors.get((input(1).count() + input(2).count()) * sizeOf(DType::F64), [this] { return readFactors(); });
        const kernels::Product product{.left = &own->left[box.start[0] * own->right.rank()],
                                       .rows = box.size[0],
                                       .right = &own->right,
                                       .firstColumn = box.start[1],
                                       .columns = box.size[1],
                                       .scale = m_scale};
        if (dtype() == DType::F64) {
            input().readBox(box, out);
            kernels::addProduct(product, reinterpret_cast<double*>(out));
        } else {
            readFloats(input(), box, reinterpret_cast<float*>(out));
            kernels::addProduct(product, reinterpret_cast<float*>(out));
        }
    }

private:
    Factors readFactors() const
    {
        const int64_t rank = input(2).shape()[0];
        const int64_t columns = shape()[1];
        Factors factors{readDoubles(input(1), Box::whole(input(1).shape())), {rank, columns}};
        const int64_t step = std::max<int64_t>(slabLengthOf(input(2), 1) / columns, 1);
        for (int64_t row = 0; row < rank; row += step) {
            factors.right.setRows(row, readDoubles(input(2), {{row, 0}, {std::min(step, rank - row), columns}}));
        }
        return factors;
    }

    double m_scale;
    RecentlyRead<Factors> m_factors;
};

} // namespace

Tensor withProduct(const Tensor& matrix, const Tensor& left, const Tensor& right, double scale)
{
    if (left->count() + right->count() > limits::factorElements) {
        throw overLimit({},
                        fmt::format("the factors of one weight have more than {} elements", limits::factorElements));
    }
    return std::make_shared<WithProduct>(matrix, left, right, scale);
}

} // namespace ckptscope
