#include "core/formats/containers/ggml_tensor.h"

#include "core/io/checked.h"
#include "core/kernels/ggml.h"
#include "core/tensor/stored.h"
#include "core/tensor/unfilled.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::gguf {
namespace {

std::string typeName(uint32_t type)
{
    static const std::map<uint32_t, std::string> names{
        {0, "F32"},      {1, "F16"},     {2, "Q4_0"},     {3, "Q4_1"},   {6, "Q5_0"},    {7, "Q5_1"},   {8, "Q8_0"},
        {9, "Q8_1"},     {10, "Q2_K"},   {11, "Q3_K"},    {12, "Q4_K"},  {13, "Q5_K"},   {14, "Q6_K"},  {15, "Q8_K"},
        {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},
        {23, "IQ4_XS"},  {24, "I8"},     {25, "I16"},     {26, "I32"},   {27, "I64"},    {28, "F64"},   {29, "IQ1_M"},
        {30, "BF16"},    {34, "TQ1_0"},  {35, "TQ2_0"},   {39, "MXFP4"}, {40, "NVFP4"},  {41, "Q1_0"}};
    return names.contains(type) ? names.at(type) : fmt::format("number {}", type);
}

/// Its input has the bytes of each row's blocks as its last dimension.
class DecodedBlocks : public Recipe {
public:
    DecodedBlocks(const Tensor& bytes, Shape shape, const kernels::GgmlBlock& block)
        : Recipe(DType::F32, std::move(shape), {bytes}), m_block(block)
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const Box stored = blocksAround(box);
        const Unfilled<uint8_t> bytes(elementCount(stored.size));
        input().readBox(stored, bytes.bytes());
        auto* values = reinterpret_cast<float*>(out);
        const int64_t rowBytes = stored.size.back();
        const int64_t rowValues = rowBytes / m_block.bytes * m_block.values;
        if (rowValues == box.size.back()) {
            return m_block.decode(bytes.all(), values);
        }
        const Unfilled<float> row(rowValues);
        for (size_t first = 0; first < bytes.all().size(); first += rowBytes) {
            m_block.decode(bytes.all().subspan(first, rowBytes), row.data());
            values = std::copy_n(row.data() + box.start.back() % m_block.values, box.size.back(), values);
        }
    }

    void expectBox(const Box& box, ReadPlan& plan) const override { input().expectBox(blocksAround(box), plan); }

    void trace(Provenance& provenance) const override
    {
        input().trace(provenance);
        provenance.notes.insert(fmt::format("decoded from {}", m_block.name));
    }

private:
    Box blocksAround(Box box) const
    {
        const int64_t first = box.start.back() / m_block.values;
        box.size.back() = (dividedUp(box.start.back() + box.size.back(), m_block.values) - first) * m_block.bytes;
        box.start.back() = first * m_block.bytes;
        return box;
    }

    const kernels::GgmlBlock& m_block;
};

Tensor storedWithin(const SourcePtr& file, int64_t offset, DType dtype, Shape shape)
{
    const int64_t bytes = checkedMultiply(elementCount(shape), sizeOf(dtype));
    return storedTensor(rangeSource(file, bytes == 0 ? 0 : offset, bytes), {dtype, std::move(shape)});
}

} // namespace

Tensor tensorOf(const SourcePtr& file, int64_t offset, uint32_t type, Shape shape)
{
    const std::string name = typeName(type);
    if (const std::optional<DType> plain = dtypeNamed(name)) {
        return storedWithin(file, offset, *plain, std::move(shape));
    }
    const kernels::GgmlBlock* block = kernels::ggmlBlockNamed(name);
    if (!block) {
        return absentTensor(DType::Unknown, std::move(shape), Presence::Unreadable,
                            fmt::format("it has the GGUF type {}, which ckptscope does not decode", name));
    }
    if (shape.empty() || shape.back() % block->values != 0) {
        throw damaged(file->name(), fmt::format("the rows of a {} tensor do not hold whole blocks", name));
    }
    Shape stored = shape;
    stored.back() = checkedMultiply(shape.back() / block->values, block->bytes);
    return std::make_shared<DecodedBlocks>(storedWithin(file, offset, DType::U8, std::move(stored)), std::move(shape),
                                           *block);
}

} // namespace ckptscope::gguf
