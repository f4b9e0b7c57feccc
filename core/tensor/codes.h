#pragma once

#include "core/kernels/decoding.h"
#include "core/tensor/recipe.h"

/// The steps from quantized codes to weights. Unless it says otherwise, callers check that shapes and types fit.
namespace ckptscope {

/// As u8, the first `length` codes that are packed along the last dimension.
Tensor unpacked(const Tensor& words, int bits, int64_t length, kernels::BitOrder order);
/// As u8, the codes of 4 bits that the i32 words hold for eight rows each, where a row is the last dimension.
Tensor unpackedRows(const Tensor& words, kernels::BitOrder order);
/// As i32, the bytes of a u8 tensor, whose last dimension divides by four.
Tensor wordsOf(const Tensor& bytes);
/// With its last two dimensions swapped. It is read in large bands that stay for a while, so that it is cheap in slabs
/// of any size.
Tensor transposedInBands(const Tensor& tensor);
/// Each element of an i32 tensor plus a number, with the overflow lost.
Tensor plusWord(const Tensor& words, uint32_t added);

/// As fp32, the table's value for each u8 code. The table has one for every code that can occur.
Tensor lookedUp(const Tensor& codes, const Tensor& table);
Tensor tableOf(std::span<const float> values);
/// What each u8 stands for as a scale of the MX formats: 2 to the power of it, less 127.
Tensor powersOfTwo(const Tensor& exponents);
/// As fp32, the column of the matrix that each i32 names. A read throws an Error if there is no such column.
Tensor pickedColumns(const Tensor& matrix, const Tensor& columns);

/// As fp32, each code less the zero point of its block, times the scale. `zeros` may be null. Throws an Error unless
/// the types suit and each block has one of each.
Tensor decodedByBlocks(const Tensor& codes, const Tensor& scales, const Tensor& zeros, const Shape& block);
/// An fp32 tensor as 16-bit floats, if `dtype` is such a type.
Tensor roundedTo(const Tensor& tensor, DType dtype);

/// A tensor that a file keeps as one object with its scales. It is unreadable until a rule asks for what it stands for.
class EncodedTensor : public Recipe {
public:
    EncodedTensor(Tensor decoded, std::string scheme, std::string reason);

    const Tensor& decoded() const { return m_decoded; }
    const std::string& scheme() const { return m_scheme; }
    void readBox(const Box& box, std::byte* out) const override;

private:
    Tensor m_decoded;
    std::string m_scheme;
};

inline bool isEncoded(const Recipe& tensor)
{
    return tensor.presence() == Presence::Unreadable && dynamic_cast<const EncodedTensor*>(&tensor) != nullptr;
}

} // namespace ckptscope
