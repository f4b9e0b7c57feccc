// A matrix plus the product of two thin ones.

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/kernels/products.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <mutex>

namespace ckptscope {
namespace {

struct Factors {
    std::vector<double> left;
    kernels::Panels right;
    int64_t bytes = 0;
};

/// Every slab of a weight needs its factors, and no reader says when it is done. So the latest stay for a while.
void keepForAWhile(std::shared_ptr<const Factors> factors)
{
    constexpr int64_t mostBytes = int64_t{48} << 20;
    static std::mutex mutex;
    static std::deque<std::shared_ptr<const Factors>> kept;
    static int64_t bytes = 0;
    const std::scoped_lock lock(mutex);
    bytes += kept.emplace_back(std::move(factors))->bytes;
    // Two at least, since two adapters on one weight take turns.
    for (; bytes > mostBytes && kept.size() > 2; kept.pop_front()) {
        bytes -= kept.front()->bytes;
    }
}

class WithProduct : public Recipe {
public:
    WithProduct(const Tensor& matrix, const Tensor& left, const Tensor& right, double scale)
        : Recipe(wideTypeOf({matrix}), matrix->shape(), {matrix, left, right}), m_scale(scale)
    {
        setNominalDType(matrix->nominalDType());
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const std::shared_ptr<const Factors> own = factors();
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
    std::shared_ptr<const Factors> factors() const
    {
        const std::scoped_lock lock(m_mutex);
        if (auto known = m_factors.lock()) {
            return known;
        }
        const int64_t rank = input(2).shape()[0];
        const int64_t columns = shape()[1];
        auto read = std::make_shared<Factors>(Factors{readDoubles(input(1), Box::whole(input(1).shape())),
                                                      {rank, columns},
                                                      (input(1).count() + input(2).count()) * sizeOf(DType::F64)});
        const int64_t step = std::max<int64_t>(slabLengthOf(input(2), 1) / columns, 1);
        for (int64_t row = 0; row < rank; row += step) {
            read->right.setRows(row, readDoubles(input(2), {{row, 0}, {std::min(step, rank - row), columns}}));
        }
        m_factors = read;
        keepForAWhile(read);
        return read;
    }

    double m_scale;
    mutable std::mutex m_mutex;
    mutable std::weak_ptr<const Factors> m_factors;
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
