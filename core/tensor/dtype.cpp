#include "core/tensor/dtype.h"

#include "core/text/strings.h"

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

using kernels::FloatType;

constexpr auto table = std::to_array<DTypeInfo>({
    {DType::F64, 8, "F64", true, "float64", "DoubleStorage", FloatType::F64},
    {DType::F32, 4, "F32", true, "float32", "FloatStorage", FloatType::F32},
    {DType::F16, 2, "F16", true, "float16", "HalfStorage", FloatType::F16},
    {DType::BF16, 2, "BF16", true, "bfloat16", "BFloat16Storage", FloatType::BF16},
    {DType::F8E4M3, 1, "F8_E4M3", true, "float8_e4m3fn", "", FloatType::E4M3},
    {DType::F8E5M2, 1, "F8_E5M2", true, "float8_e5m2", "", FloatType::E5M2},
    {DType::F8E4M3Fnuz, 1, "F8_E4M3FNUZ", true, "float8_e4m3fnuz", "", FloatType::E4M3Fnuz},
    {DType::F8E5M2Fnuz, 1, "F8_E5M2FNUZ", true, "float8_e5m2fnuz", "", FloatType::E5M2Fnuz},
    {DType::F8E8M0, 1, "F8_E8M0", true, "float8_e8m0fnu", "", FloatType::E8M0},
    {DType::F4x2, 1, "F4", true, "float4_e2m1fn_x2", "", {}},
    {DType::I64, 8, "I64", true, "int64", "LongStorage", {}},
    {DType::I32, 4, "I32", true, "int32", "IntStorage", {}},
    {DType::I16, 2, "I16", true, "int16", "ShortStorage", {}},
    {DType::I8, 1, "I8", true, "int8", "CharStorage", {}},
    {DType::U64, 8, "U64", true, "uint64", "", {}},
    {DType::U32, 4, "U32", true, "uint32", "", {}},
    {DType::U16, 2, "U16", true, "uint16", "", {}},
    {DType::U8, 1, "U8", true, "uint8", "ByteStorage", {}},
    {DType::Bool, 1, "BOOL", true, "bool", "BoolStorage", {}},
    {DType::C128, 16, "C128", false, "complex128", "ComplexDoubleStorage", {}},
    {DType::C64, 8, "C64", true, "complex64", "ComplexFloatStorage", {}},
    {DType::C32, 4, "C32", false, "complex32", "", {}},
    {DType::Bits16, 2, "BITS16", false, "bits16", "", {}},
    {DType::Bits8, 1, "BITS8", false, "bits8", "", {}},
    {DType::Bits4x2, 1, "BITS4X2", false, "bits4x2", "", {}},
    {DType::Bits2x4, 1, "BITS2X4", false, "bits2x4", "", {}},
    {DType::Bits1x8, 1, "BITS1X8", false, "bits1x8", "", {}},
    {DType::Unknown, 1, "UNKNOWN", false, "", "", {}},
});
static_assert(table.size() == static_cast<size_t>(DType::Unknown) + 1 &&
              std::ranges::is_sorted(table, {}, &DTypeInfo::dtype));

std::optional<DType> lookUp(std::string_view name, std::string_view DTypeInfo::* column)
{
    const auto* found = std::ranges::find(table, name, column);
    return name.empty() || found == table.end() ? std::nullopt : std::optional(found->dtype);
}

} // namespace

const DTypeInfo& infoOf(DType dtype)
{
    return table[static_cast<size_t>(dtype)];
}

std::optional<DType> dtypeNamed(std::string_view name)
{
    return lookUp(name, &DTypeInfo::name);
}

std::optional<DType> dtypeOfTorchName(std::string_view name)
{
    return lookUp(name, &DTypeInfo::torchName);
}

std::optional<DType> dtypeOfTorchStorage(std::string_view name)
{
    return lookUp(name, &DTypeInfo::torchStorage);
}

std::string shortName(DType dtype)
{
    return lowerCase(dtype == DType::Unknown ? "?" : infoOf(dtype).name);
}

} // namespace ckptscope
