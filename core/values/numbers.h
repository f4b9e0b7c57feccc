#pragma once

#include "core/kernels/scans.h"
#include "core/tensor/recipe.h"

/// Any tensor as real numbers.
namespace ckptscope {

/// A complex tensor gets a last dimension for its two parts, and a packed one shows its raw codes. Others are
/// returned as they are. All else in `values/` calls this first.
Tensor asReal(const Tensor& tensor);

/// `left - right` in float64, for tensors of one shape. Equal infinities, and two NaNs, differ by 0.
Tensor differenceOf(const Tensor& left, const Tensor& right);

/// Holds one slab of a real tensor. It keeps its buffers between slabs, so each thread needs its own.
class Numbers {
public:
    /// As many doubles as stay in the cache while several passes go over them.
    static constexpr int64_t blockSize = int64_t{1} << 14;

    void read(const Recipe& tensor, int64_t first, int64_t count);
    void read(const Recipe& tensor, const Box& box);

    int64_t count() const { return m_count; }
    DType dtype() const { return m_dtype; }
    std::span<const std::byte> bytes() const;
    /// Up to blockSize of them, from `offset` in the slab. They last until the next call.
    std::span<double> block(int64_t offset);
    kernels::Census census();

    /// Whether doubles would round some values of this type.
    bool isWideInteger() const { return m_dtype == DType::I64 || m_dtype == DType::U64; }
    /// Exact for every type.
    long double at(int64_t offset) const;
    /// The shortest text that reads back as the same value.
    std::string textAt(int64_t offset) const;

private:
    void makeRoom(DType dtype, int64_t count);
    void widen(int64_t offset, std::span<double> out, float* scratch) const;

    DType m_dtype = DType::F32;
    int64_t m_count = 0;
    std::vector<std::byte> m_stored;
    std::vector<float> m_singles;
    std::vector<double> m_doubles;
};

/// A block of `left - right`, as differenceOf defines it. `left` and `right` are the blocks at `offset` of these slabs.
void subtract(const Numbers& leftSlab, const Numbers& rightSlab, int64_t offset, std::span<const double> left,
              std::span<const double> right, double* out);

/// The index of an element of the flattened tensor, and "[3, 0, 7]".
Shape indexAt(const Shape& shape, int64_t place);
std::string indexText(const Shape& index);
/// With four significant digits, and "NaN" and "Inf" as such.
std::string numberText(double value);

} // namespace ckptscope
