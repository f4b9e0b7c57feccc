#include "core/tensor/codes.h"

#include "core/io/checked.h"
#include "core/io/error.h"
#include "core/io/lazy.h"
#include "core/io/recently_read.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/convert.h"
#include "core/tensor/operation.h"
#include "core/tensor/transforms.h"
#include "core/tensor/unfilled.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>

namespace ckptscope {
namespace {

Shape withLast(Shape shape, int64_t size)
{
    shape.back() = size;
    return shape;
}

Box withLast(const Box& box, int64_t start, int64_t size)
{
    return {withLast(box.start, start), withLast(box.size, size)};
}

template <typename Element>
Unfilled<Element> readElements(const Recipe& tensor, const Box& box)
{
    Unfilled<Element> elements(elementCount(box.size) * sizeOf(tensor.dtype()) / sizeof(Element));
    tensor.readBox(box, elements.bytes());
    return elements;
}

Unfilled<float> floatsOf(const Recipe& tensor, const Box& box)
{
    Unfilled<float> values(elementCount(box.size));
    readFloats(tensor, box, values.data());
    return values;
}

class Unpacked : public Recipe {
public:
    Unpacked(const Tensor& words, int bits, int64_t length, kernels::BitOrder order)
        : Recipe(DType::U8, withLast(words->shape(), length), {words}), m_bits(bits), m_order(order)
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        // So many codes fill whole words of any size.
        constexpr int64_t stretch = 64;
        const int64_t wordBits = 8 * sizeOf(input().dtype());
        const int64_t length = box.size.back();
        const int64_t skipped = box.start.back() % stretch;
        const int64_t firstWord = (box.start.back() - skipped) * m_bits / wordBits;
        const int64_t words = dividedUp((skipped + length) * m_bits, wordBits);
        const auto stored = readElements<uint8_t>(input(), withLast(box, firstWord, words));
        const std::span bytes = stored.all();
        auto* codes = reinterpret_cast<uint8_t*>(out);
        if (words * wordBits == length * m_bits) {
            return kernels::unpackCodes(bytes, m_bits, m_order, codes);
        }
        std::vector<uint8_t> row(words * wordBits / m_bits);
        for (size_t first = 0; first < bytes.size(); first += words * wordBits / 8) {
            kernels::unpackCodes(bytes.subspan(first, words * wordBits / 8), m_bits, m_order, row.data());
            codes = std::copy_n(&row[skipped], length, codes);
        }
    }

private:
    int m_bits;
    kernels::BitOrder m_order;
};

class UnpackedRows : public Recipe {
public:
    UnpackedRows(const Tensor& words, Shape shape, kernels::BitOrder order)
        : Recipe(DType::U8, std::move(shape), {words}), m_order(order)
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const size_t dim = box.size.size() - 2;
        const int64_t columns = box.size.back();
        Box packed = box;
        packed.start[dim] = box.start[dim] / 8;
        packed.size[dim] = dividedUp(box.start[dim] + box.size[dim], 8) - packed.start[dim];
        const auto words = readElements<uint32_t>(input(), packed);
        for (int64_t first = 0; first < std::ssize(words.all()); first += packed.size[dim] * columns) {
            for (int64_t row = box.start[dim]; row < box.start[dim] + box.size[dim]; ++row, out += columns) {
                kernels::pickNibbles(words.all().subspan(first + (row / 8 - packed.start[dim]) * columns, columns),
                                     static_cast<int>(row % 8), m_order, reinterpret_cast<uint8_t*>(out));
            }
        }
    }

private:
    kernels::BitOrder m_order;
};

class Words : public Recipe {
public:
    explicit Words(const Tensor& bytes)
        : Recipe(DType::I32, withLast(bytes->shape(), bytes->shape().back() / 4), {bytes})
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        input().readBox(withLast(box, 4 * box.start.back(), 4 * box.size.back()), out);
    }
};

class Banded : public Recipe {
public:
    explicit Banded(const Tensor& tensor)
        : Recipe(tensor->dtype(), tensor->shape(), {tensor}),
          m_length(std::max<int64_t>(bandBytes / sizeOf(dtype()) / shape().back(), 1) * shape().back())
    {
        setTransposed(false);
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t size = sizeOf(dtype());
        forEachRun(shape(), box, [&](int64_t first, int64_t length) {
            for (const int64_t end = first + length; first < end;) {
                const int64_t part = std::min(end - first, m_length - first % m_length);
                out = std::copy_n(band(first / m_length)->data() + first % m_length * size, part * size, out);
                first += part;
            }
        });
    }

private:
    static constexpr int64_t bandBytes = int64_t{1} << 22;

    std::shared_ptr<const Unfilled<std::byte>> band(int64_t index) const
    {
        std::unique_lock lock(m_mutex);
        const auto& slot = m_bands[index];
        lock.unlock();
        const int64_t length = std::min(m_length, count() - index * m_length);
        return slot.get(length * sizeOf(dtype()), [&] {
            Unfilled<std::byte> bytes(length * sizeOf(dtype()));
            readSlab(input(), index * m_length, length, bytes.data());
            return bytes;
        });
    }

    int64_t m_length;
    mutable std::mutex m_mutex;
    mutable std::map<int64_t, RecentlyRead<Unfilled<std::byte>>> m_bands;
};

class PlusWord : public Recipe {
public:
    PlusWord(const Tensor& words, uint32_t added) : Recipe(words->dtype(), words->shape(), {words}), m_added(added) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        const auto words = readElements<uint32_t>(input(), box);
        std::ranges::for_each(words.all(), [this](uint32_t& word) { word += m_added; });
        std::ranges::copy(std::as_bytes(words.all()), out);
    }

private:
    uint32_t m_added;
};

class LookedUp : public Recipe {
public:
    LookedUp(const Tensor& codes, const Tensor& table)
        : Recipe(DType::F32, codes->shape(), {codes, table}),
          m_table([this] { return floatsOf(input(1), Box::whole(input(1).shape())); })
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        kernels::lookUpCodes(readElements<uint8_t>(input(), box).all(), m_table.get().all(),
                             reinterpret_cast<float*>(out));
    }

private:
    Lazy<Unfilled<float>> m_table;
};

class Table : public Recipe {
public:
    explicit Table(std::span<const float> values)
        : Recipe(DType::F32, {std::ssize(values)}), m_values(values.begin(), values.end())
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        std::memcpy(out, &m_values[box.start[0]], box.size[0] * sizeof(float));
    }

private:
    std::vector<float> m_values;
};

class PickedColumns : public Recipe {
public:
    PickedColumns(const Tensor& matrix, const Tensor& columns)
        : Recipe(DType::F32, {matrix->shape()[0], columns->count()}, {matrix, columns})
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t choices = input().shape()[1];
        const auto columns = readElements<int32_t>(input(1), {{box.start[1]}, {box.size[1]}});
        if (const auto [least, most] = std::ranges::minmax(columns.all()); least < 0 || most >= choices) {
            throw damaged(
                {}, fmt::format("a column is in group {}, and there are {} groups", least < 0 ? least : most, choices));
        }
        const auto rows = floatsOf(input(), withLast(box, 0, choices));
        for (int64_t row = 0; row < box.size[0]; ++row) {
            kernels::pickValues(columns.all(), rows.all().subspan(row * choices, choices),
                                reinterpret_cast<float*>(out) + row * box.size[1]);
        }
    }
};

class AffineDecoded : public Recipe {
public:
    /// The codes, the scales, and perhaps the zero points.
    AffineDecoded(const std::vector<Tensor>& inputs, Shape block)
        : Recipe(DType::F32, inputs[0]->shape(), inputs), m_block(std::move(block)), m_hasZeros(inputs.size() > 2)
    {
        setNominalDType(DType::F32);
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        Box blocks = box;
        for (size_t dim = 0; dim < m_block.size(); ++dim) {
            blocks.start[dim] = box.start[dim] / m_block[dim];
            blocks.size[dim] = (box.start[dim] + box.size[dim] - 1) / m_block[dim] - blocks.start[dim] + 1;
        }
        auto* next = reinterpret_cast<float*>(out);
        readFloats(input(), box, next);
        const auto scales = floatsOf(input(1), blocks);
        const auto zeros = m_hasZeros ? floatsOf(input(2), blocks) : Unfilled<float>(0);
        const Shape strides = contiguousStrides(blocks.size);
        const auto scale = [&](const auto& self, size_t dim, int64_t first) -> void {
            if (dim + 1 == m_block.size()) {
                kernels::scaleBlocks(std::span(next, box.size[dim]), m_block[dim], box.start[dim] % m_block[dim],
                                     scales.data() + first, m_hasZeros ? zeros.data() + first : nullptr);
                next += box.size[dim];
                return;
            }
            for (int64_t i = box.start[dim]; i < box.start[dim] + box.size[dim]; ++i) {
                self(self, dim + 1, first + (i / m_block[dim] - blocks.start[dim]) * strides[dim]);
            }
        };
        scale(scale, 0, 0);
    }

private:
    Shape m_block;
    bool m_hasZeros;
};

class Rounded : public Recipe {
public:
    Rounded(const Tensor& tensor, DType dtype) : Recipe(dtype, tensor->shape(), {tensor}) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        const auto singles = readElements<std::byte>(input(), box);
        kernels::fromFloat32(*infoOf(dtype()).floatType, singles.data(), out, elementCount(box.size));
    }
};

} // namespace

Tensor unpacked(const Tensor& words, int bits, int64_t length, kernels::BitOrder order)
{
    return std::make_shared<Unpacked>(words, bits, length, order);
}

Tensor unpackedRows(const Tensor& words, kernels::BitOrder order)
{
    Shape shape = words->shape();
    shape[shape.size() - 2] *= 8;
    return std::make_shared<UnpackedRows>(words, std::move(shape), order);
}

Tensor wordsOf(const Tensor& bytes)
{
    return std::make_shared<Words>(bytes);
}

Tensor transposedInBands(const Tensor& tensor)
{
    Shape order(tensor->shape().size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[order.size() - 2]);
    return std::make_shared<Banded>(permuted(tensor, order));
}

Tensor plusWord(const Tensor& words, uint32_t added)
{
    return std::make_shared<PlusWord>(words, added);
}

Tensor lookedUp(const Tensor& codes, const Tensor& table)
{
    return std::make_shared<LookedUp>(codes, table);
}

Tensor tableOf(std::span<const float> values)
{
    return std::make_shared<Table>(values);
}

Tensor powersOfTwo(const Tensor& exponents)
{
    static const Tensor table = [] {
        std::array<float, 256> powers{};
        for (int exponent = 0; exponent < std::ssize(powers); ++exponent) {
            powers[exponent] = std::ldexp(1.0F, exponent - 127);
        }
        return tableOf(powers);
    }();
    return lookedUp(exponents, table);
}

Tensor pickedColumns(const Tensor& matrix, const Tensor& columns)
{
    return std::make_shared<PickedColumns>(matrix, columns);
}

Tensor blockScaled(const Tensor& tensor, const Tensor& scales, Shape block)
{
    return block.empty() ? reshaped(blockScaled(reshaped(tensor, {1}), reshaped(scales, {1}), {1}), {})
                         : std::make_shared<AffineDecoded>(std::vector{tensor, scales}, std::move(block));
}

Tensor decodedByBlocks(const Tensor& codes, const Tensor& scales, const Tensor& zeros, const Shape& block)
{
    Shape grid = codes->shape();
    if (grid.empty() || block.size() != grid.size() || std::ranges::min(block) < 1) {
        unfit(fmt::format("{} does not divide into blocks of {}", shapeText(grid), shapeText(block)));
    }
    std::ranges::transform(grid, block, grid.begin(),
                           [](int64_t length, int64_t size) { return dividedUp(length, size); });
    std::vector<Tensor> inputs{codes, scales, zeros};
    std::erase(inputs, nullptr);
    for (Tensor& input : inputs) {
        const bool isCode = &input != &inputs[1] && (input->dtype() == DType::I8 || input->dtype() == DType::U8);
        if (!isCode && !isFloat(input->dtype())) {
            unfit(fmt::format("its codes, scales or zero points are {}", shortName(input->dtype())));
        }
        if (&input != inputs.data() && withoutOnes(input->shape()) != withoutOnes(grid)) {
            unfit(fmt::format("blocks of {} need {} scales, and there are {}", shapeText(block), shapeText(grid),
                              shapeText(input->shape())));
        }
        input = &input == inputs.data() ? input : reshaped(input, grid);
    }
    return std::make_shared<AffineDecoded>(inputs, block);
}

Tensor roundedTo(const Tensor& tensor, DType dtype)
{
    return dtype == DType::F16 || dtype == DType::BF16 ? std::make_shared<Rounded>(tensor, dtype) : tensor;
}

EncodedTensor::EncodedTensor(Tensor decoded, std::string scheme, std::string reason)
    : Recipe(decoded->dtype(), decoded->shape(), Presence::Unreadable, std::move(reason)),
      m_decoded(std::move(decoded)),
      m_scheme(std::move(scheme))
{
}

void EncodedTensor::readBox(const Box& /*box*/, std::byte* /*out*/) const
{
    throw Error(ErrorKind::Refused, {}, reason(), Remedy::Dequantize);
}

} // namespace ckptscope
