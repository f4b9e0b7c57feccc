#include "core/tensor/quantized.h"

#include "core/io/error.h"
#include "core/kernels/aten.h"
#include "core/tensor/convert.h"

namespace ckptscope {
namespace {

using Scheme = kernels::Dequantize::Scheme;

class Dequantized : public Recipe {
public:
    Dequantized(const Tensor& codes, double scale, int64_t zero)
        : Recipe(DType::F32, codes->shape(), {codes}), m_scale(scale), m_zero(static_cast<double>(zero))
    {
    }

    Dequantized(const Tensor& codes, const Tensor& scales, const Tensor& zeros, size_t axis)
        : Recipe(DType::F32, codes->shape(), {codes, scales, zeros}),
          m_scheme(isFloat(zeros->dtype()) ? Scheme::PerChannelFloat : Scheme::PerChannel),
          m_axis(axis)
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t elements = elementCount(box.size);
        std::vector<std::byte> codes(elements * sizeOf(input().dtype()));
        input().readBox(box, codes.data());

        std::vector<double> scales{m_scale};
        std::vector<double> zeros{m_zero};
        int64_t outer = 1;
        if (m_scheme != Scheme::PerTensor) {
            scales = readReals(input(1), box.start[m_axis], box.size[m_axis]);
            zeros = readReals(input(2), box.start[m_axis], box.size[m_axis]);
            outer = elementCount(std::span(box.size).first(m_axis));
        }
        const std::string codeType(infoOf(input().dtype()).torchName);
        kernels::run(kernels::Dequantize{.scheme = m_scheme,
                                         .codeType = codeType.c_str(),
                                         .codes = codes.data(),
                                         .outer = outer,
                                         .channels = std::ssize(scales),
                                         .inner = elements / outer / std::ssize(scales),
                                         .scales = scales.data(),
                                         .zeros = zeros.data(),
                                         .out = out});
    }

    void trace(Provenance& provenance) const override
    {
        input().trace(provenance);
        provenance.notes.insert(m_scheme == Scheme::PerTensor ? "quantized per tensor" : "quantized per channel");
    }

private:
    Scheme m_scheme = Scheme::PerTensor;
    double m_scale = 0;
    double m_zero = 0;
    size_t m_axis = 0;
};

class UnpackedCodes : public Recipe {
public:
    UnpackedCodes(const Tensor& bytes, int bits, Shape shape)
        : Recipe(DType::U8, std::move(shape), {bytes}), m_bits(bits)
    {
        if (count() * bits > bytes->count() * 8) {
            throw damaged({}, "a tensor reaches past the end of its storage");
        }
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t perByte = 8 / m_bits;
        const auto mask = static_cast<std::byte>((1 << m_bits) - 1);
        forEachRun(shape(), box, [&](int64_t first, int64_t length) {
            const int64_t firstByte = first / perByte;
            std::vector<std::byte> packed((first + length - 1) / perByte - firstByte + 1);
            readSlab(input(), firstByte, std::ssize(packed), packed.data());
            for (int64_t i = first; i < first + length; ++i) {
                *out++ = (packed[i / perByte - firstByte] >> (i % perByte * m_bits)) & mask;
            }
        });
    }

private:
    int m_bits;
};

} // namespace

Tensor dequantizedPerTensor(const Tensor& codes, double scale, int64_t zero)
{
    return std::make_shared<Dequantized>(codes, scale, zero);
}

Tensor dequantizedPerChannel(const Tensor& codes, const Tensor& scales, const Tensor& zeros, int64_t axis)
{
    if (axis < 0 || axis >= std::ssize(codes->shape()) || scales->count() != codes->shape()[axis] ||
        zeros->count() != scales->count()) {
        throw damaged({}, "a quantized tensor does not have one scale for each channel");
    }
    return std::make_shared<Dequantized>(codes, scales, zeros, axis);
}

Tensor unpackedCodes(const Tensor& bytes, int bits, Shape shape)
{
    return std::make_shared<UnpackedCodes>(bytes, bits, std::move(shape));
}

} // namespace ckptscope
