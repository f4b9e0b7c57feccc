#include "core/tensor/sparse.h"

#include "core/io/checked.h"
#include "core/io/lazy.h"
#include "core/kernels/aten.h"
#include "core/tensor/convert.h"
#include "core/tensor/transforms.h"

#include <algorithm>
#include <cstring>

namespace ckptscope {
namespace {

constexpr int64_t chunkElements = int64_t{1} << 18;

Error inconsistent()
{
    return damaged({}, "the indices and values of a sparse tensor do not fit its shape");
}

class Densified : public Recipe {
public:
    Densified(const Tensor& indices, const Tensor& values, Shape shape)
        : Recipe(values->dtype(), std::move(shape), {indices, values}),
          m_sparseDims(indices->shape()[0]),
          m_entries(indices->shape()[1])
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        std::memset(out, 0, elementCount(box.size) * sizeOf(dtype()));
        const int64_t rowLength = elementCount(std::span(box.size).subspan(m_sparseDims));
        const int64_t step = std::max<int64_t>(chunkElements / rowLength, 1);
        for (int64_t first = 0; first < m_entries; first += step) {
            addEntries(first, std::min(step, m_entries - first), box, rowLength, out);
        }
    }

    void trace(Provenance& provenance) const override
    {
        input(1).trace(provenance);
        provenance.notes.insert("sparse");
    }

private:
    /// For each entry, its row in the box with the sparse dimensions flattened, or -1 if it lies outside.
    std::vector<int64_t> rowsInBox(int64_t first, int64_t entries, const Box& box) const
    {
        std::vector<int64_t> rows(entries, 0);
        for (int64_t dim = 0; dim < m_sparseDims; ++dim) {
            const std::vector<int64_t> indices = readIntegers(input(0), dim * m_entries + first, entries);
            for (int64_t i = 0; i < entries; ++i) {
                if (indices[i] < 0 || indices[i] >= shape()[dim]) {
                    throw inconsistent();
                }
                const int64_t local = indices[i] - box.start[dim];
                const bool inside = rows[i] >= 0 && local >= 0 && local < box.size[dim];
                rows[i] = inside ? rows[i] * box.size[dim] + local : -1;
            }
        }
        return rows;
    }

    void addEntries(int64_t first, int64_t entries, const Box& box, int64_t rowLength, std::byte* out) const
    {
        const std::vector<int64_t> rows = rowsInBox(first, entries, box);
        std::vector<int64_t> from;
        std::vector<int64_t> to;
        for (int64_t i = 0; i < entries; ++i) {
            if (rows[i] >= 0) {
                from.push_back(i);
                to.push_back(rows[i]);
            }
        }
        if (from.empty()) {
            return;
        }
        Box valueBox{{first}, {entries}};
        valueBox.start.insert(valueBox.start.end(), box.start.begin() + m_sparseDims, box.start.end());
        valueBox.size.insert(valueBox.size.end(), box.size.begin() + m_sparseDims, box.size.end());
        std::vector<std::byte> values(entries * rowLength * sizeOf(dtype()));
        input(1).readBox(valueBox, values.data());

        const std::string type(infoOf(dtype()).torchName);
        kernels::run(kernels::AddRows{.type = type.c_str(),
                                      .rowLength = rowLength,
                                      .rows = values.data(),
                                      .rowCount = entries,
                                      .out = out,
                                      .outRowCount = elementCount(box.size) / rowLength,
                                      .from = from.data(),
                                      .to = to.data(),
                                      .count = std::ssize(from)});
    }

    int64_t m_sparseDims;
    int64_t m_entries;
};

/// The COO indices of a compressed layout: one entry for each element of each block of each batch.
class ExpandedIndices : public Recipe {
public:
    ExpandedIndices(bool byColumn, const Tensor& compressed, const Tensor& plain, Shape block)
        : Recipe(DType::I64, {std::ssize(plain->shape()) + 1, checkedMultiply(plain->count(), elementCount(block))},
                 {compressed, plain}),
          m_byColumn(byColumn),
          m_block(std::move(block)),
          m_starts([this] { return readIntegers(input(0), 0, input(0).count()); })
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t perBlock = m_block[0] * m_block[1];
        const int64_t firstBlock = box.start[1] / perBlock;
        const int64_t lastBlock = (box.start[1] + box.size[1] - 1) / perBlock;
        const std::vector<int64_t> plain = readIntegers(input(1), firstBlock, lastBlock - firstBlock + 1);
        const std::vector<int64_t>& starts = m_starts.get();
        const Shape& batchShape = input(1).shape();
        const Shape batchStrides = contiguousStrides(batchShape);
        const int64_t batchDims = std::ssize(batchShape) - 1;

        for (int64_t dim = box.start[0]; dim < box.start[0] + box.size[0]; ++dim) {
            for (int64_t entry = box.start[1]; entry < box.start[1] + box.size[1]; ++entry) {
                const int64_t block = entry / perBlock;
                int64_t index = 0;
                if (dim < batchDims) {
                    index = block / batchStrides[dim] % batchShape[dim];
                } else {
                    const bool isColumn = dim > batchDims;
                    const int64_t line = isColumn == m_byColumn ? lineOf(block, starts) : plain[block - firstBlock];
                    const int64_t within = isColumn ? entry % m_block[1] : entry % perBlock / m_block[1];
                    index = checkedAdd(checkedMultiply(line, m_block[isColumn ? 1 : 0]), within);
                }
                std::memcpy(out, &index, sizeof index);
                out += sizeof index;
            }
        }
    }

private:
    /// The compressed row or column that holds a block.
    int64_t lineOf(int64_t block, std::span<const int64_t> allStarts) const
    {
        const int64_t perBatch = input(1).shape().back();
        const int64_t lines = input(0).shape().back();
        const auto starts = allStarts.subspan(block / perBatch * lines, lines);
        return std::ranges::upper_bound(starts, block % perBatch) - starts.begin() - 1;
    }

    bool m_byColumn;
    Shape m_block;
    Lazy<std::vector<int64_t>> m_starts;
};

} // namespace

Tensor densifiedCoo(const Tensor& indices, const Tensor& values, Shape shape)
{
    if (indices->shape().size() != 2 || indices->shape()[0] > std::ssize(shape)) {
        throw inconsistent();
    }
    Shape valueShape{indices->shape()[1]};
    valueShape.insert(valueShape.end(), shape.begin() + indices->shape()[0], shape.end());
    if (values->shape() != valueShape) {
        throw inconsistent();
    }
    return std::make_shared<Densified>(indices, values, std::move(shape));
}

Tensor densifiedCompressed(CompressedLayout layout, const Tensor& compressed, const Tensor& plain, const Tensor& values,
                           Shape shape)
{
    const Shape& plainShape = plain->shape();
    const int64_t leading = std::ssize(plainShape);
    if (leading == 0 || std::ssize(compressed->shape()) != leading || std::ssize(shape) <= leading ||
        std::ssize(values->shape()) < leading + (layout.blocked ? 2 : 0) ||
        !std::equal(plainShape.begin(), plainShape.end() - 1, compressed->shape().begin())) {
        throw inconsistent();
    }
    const Shape block = layout.blocked ? Shape{values->shape()[leading], values->shape()[leading + 1]} : Shape{1, 1};
    const auto indices = std::make_shared<ExpandedIndices>(layout.byColumn, compressed, plain, block);

    Shape valueShape{indices->shape()[1]};
    valueShape.insert(valueShape.end(), shape.begin() + leading + 1, shape.end());
    return densifiedCoo(indices, reshaped(values, valueShape), std::move(shape));
}

} // namespace ckptscope
