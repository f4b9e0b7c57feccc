#include "core/values/numbers.h"

#include "core/io/error.h"
#include "core/io/little_endian.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ckptscope {
namespace {

/// Calls `visit` with a value of the C++ type, and returns whether `dtype` is an integer type or bool.
template <typename Visit>
bool withInteger(DType dtype, Visit visit)
{
    switch (dtype) {
    case DType::I64: visit(int64_t{}); break;
    case DType::I32: visit(int32_t{}); break;
    case DType::I16: visit(int16_t{}); break;
    case DType::I8: visit(int8_t{}); break;
    case DType::U64: visit(uint64_t{}); break;
    case DType::U32: visit(uint32_t{}); break;
    case DType::U16: visit(uint16_t{}); break;
    case DType::U8:
    case DType::Bool: visit(uint8_t{}); break;
    default: return false;
    }
    return true;
}

class Codes : public Recipe {
public:
    explicit Codes(const Tensor& tensor)
        : Recipe(sizeOf(tensor->dtype()) == 2 ? DType::U16 : DType::U8, tensor->shape(), {tensor})
    {
    }

    void readBox(const Box& box, std::byte* out) const override { input().readBox(box, out); }
};

class Parts : public Recipe {
public:
    Parts(const Tensor& tensor, DType dtype, Shape shape) : Recipe(dtype, std::move(shape), {tensor}) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        const Box pairs{{box.start.begin(), box.start.end() - 1}, {box.size.begin(), box.size.end() - 1}};
        if (box.size.back() == 2) {
            input().readBox(pairs, out);
            return;
        }
        const int64_t size = sizeOf(dtype());
        const int64_t count = elementCount(pairs.size);
        std::vector<std::byte> both(2 * count * size);
        input().readBox(pairs, both.data());
        for (int64_t i = 0; i < count; ++i) {
            std::copy_n(&both[(2 * i + box.start.back()) * size], size, out + i * size);
        }
    }
};

class Difference : public Recipe {
public:
    Difference(const Tensor& left, const Tensor& right) : Recipe(DType::F64, left->shape(), {left, right}) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        Numbers left;
        Numbers right;
        left.read(input(0), box);
        right.read(input(1), box);
        std::vector<double> block(std::min(left.count(), Numbers::blockSize));
        for (int64_t offset = 0; offset < left.count(); offset += Numbers::blockSize) {
            const std::span<const double> values = left.block(offset);
            subtract(left, right, offset, values, right.block(offset), block.data());
            std::memcpy(out + offset * sizeof(double), block.data(), values.size_bytes());
        }
    }
};

} // namespace

Tensor asReal(const Tensor& tensor)
{
    const DType dtype = tensor->dtype();
    if (isComplex(dtype)) {
        Shape shape = tensor->shape();
        shape.push_back(2);
        const DType part = dtype == DType::C128 ? DType::F64 : dtype == DType::C64 ? DType::F32 : DType::F16;
        return std::make_shared<Parts>(tensor, part, std::move(shape));
    }
    const bool isNumber = isFloat(dtype) || withInteger(dtype, [](auto /*type*/) {});
    return isNumber || dtype == DType::Unknown ? tensor : std::make_shared<Codes>(tensor);
}

Tensor differenceOf(const Tensor& left, const Tensor& right)
{
    const Tensor first = asReal(left);
    const Tensor second = asReal(right);
    if (first->shape() != second->shape()) {
        throw Error(ErrorKind::BadArgument, {}, "the two tensors differ in shape, or only one is complex");
    }
    return std::make_shared<Difference>(first, second);
}

void Numbers::makeRoom(DType dtype, int64_t count)
{
    m_dtype = dtype;
    m_count = count;
    // Never shrinks, since growing again would clear the memory.
    m_stored.resize(std::max<size_t>(m_stored.size(), count * sizeOf(dtype)));
    m_singles.resize(std::max<size_t>(m_singles.size(), std::min(count, blockSize)));
    m_doubles.resize(m_singles.size());
}

void Numbers::read(const Recipe& tensor, int64_t first, int64_t count)
{
    makeRoom(tensor.dtype(), count);
    readSlab(tensor, first, count, m_stored.data());
}

void Numbers::read(const Recipe& tensor, const Box& box)
{
    makeRoom(tensor.dtype(), elementCount(box.size));
    tensor.readBox(box, m_stored.data());
}

std::span<const std::byte> Numbers::bytes() const
{
    return std::span(m_stored).first(m_count * sizeOf(m_dtype));
}

void Numbers::widen(int64_t offset, std::span<double> out, float* scratch) const
{
    const std::byte* in = m_stored.data() + offset * sizeOf(m_dtype);
    const auto convert = [&](auto type) {
        for (size_t i = 0; i < out.size(); ++i) {
            out[i] = static_cast<double>(loadAt<decltype(type)>(in, i));
        }
    };
    if (m_dtype == DType::F64) {
        convert(double{});
    } else if (m_dtype == DType::F32) {
        convert(float{});
    } else if (!withInteger(m_dtype, convert)) {
        kernels::toFloat32(infoOf(m_dtype).floatType.value(), in, reinterpret_cast<std::byte*>(scratch), out.size());
        std::copy_n(scratch, out.size(), out.begin());
    }
}

std::span<double> Numbers::block(int64_t offset)
{
    const auto values = std::span(m_doubles).first(std::min(blockSize, m_count - offset));
    widen(offset, values, m_singles.data());
    return values;
}

kernels::Census Numbers::census()
{
    kernels::Census total;
    for (int64_t offset = 0; offset < m_count; offset += blockSize) {
        if (isFloat(m_dtype) && m_dtype != DType::F64) {
            const auto values = std::span(m_singles).first(std::min(blockSize, m_count - offset));
            kernels::toFloat32(*infoOf(m_dtype).floatType, m_stored.data() + offset * sizeOf(m_dtype),
                               reinterpret_cast<std::byte*>(values.data()), values.size());
            total += kernels::censusOf(values);
        } else {
            total += kernels::censusOf(block(offset));
        }
    }
    return total;
}

long double Numbers::at(int64_t offset) const
{
    long double exact = 0;
    if (withInteger(m_dtype, [&](auto type) { exact = loadAt<decltype(type)>(m_stored.data(), offset); })) {
        return exact;
    }
    double value = 0;
    float scratch = 0;
    widen(offset, {&value, 1}, &scratch);
    return value;
}

std::string Numbers::textAt(int64_t offset) const
{
    std::string text;
    if (withInteger(m_dtype,
                    [&](auto type) { text = std::to_string(loadAt<decltype(type)>(m_stored.data(), offset)); })) {
        return text;
    }
    const auto value = static_cast<double>(at(offset));
    if (!std::isfinite(value)) {
        return numberText(value);
    }
    return m_dtype == DType::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

void subtract(const Numbers& leftSlab, const Numbers& rightSlab, int64_t offset, std::span<const double> left,
              std::span<const double> right, double* out)
{
    if (leftSlab.isWideInteger() || rightSlab.isWideInteger()) {
        for (int64_t i = 0; i < std::ssize(left); ++i) {
            out[i] = static_cast<double>(leftSlab.at(offset + i) - rightSlab.at(offset + i));
        }
        return;
    }
    for (size_t i = 0; i < left.size(); ++i) {
        const bool areSame = left[i] == right[i] || (std::isnan(left[i]) && std::isnan(right[i]));
        out[i] = areSame ? 0 : left[i] - right[i];
    }
}

Shape indexAt(const Shape& shape, int64_t place)
{
    Shape index(shape.size());
    for (size_t dim = shape.size(); dim-- > 0; place /= shape[dim]) {
        index[dim] = place % shape[dim];
    }
    return index;
}

std::string indexText(const Shape& index)
{
    return fmt::format("[{}]", fmt::join(index, ", "));
}

std::string numberText(double value)
{
    if (!std::isfinite(value)) {
        return std::isnan(value) ? "NaN" : value < 0 ? "-Inf" : "Inf";
    }
    return std::abs(value) < 1e9 && value == std::floor(value) ? fmt::format("{:.0f}", value)
                                                               : fmt::format("{:.4g}", value);
}

} // namespace ckptscope
