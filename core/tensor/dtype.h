#pragma once

#include "core/kernels/casts.h"

#include <optional>
#include <string>
#include <string_view>

namespace ckptscope {

enum class DType : uint8_t {
    F64,
    F32,
    F16,
    BF16,
    F8E4M3,
    F8E5M2,
    F8E4M3Fnuz,
    F8E5M2Fnuz,
    F8E8M0,
    F4x2, ///< two 4-bit values to an element, as PyTorch counts them
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    Bool,
    C128,
    C64,
    C32,
    Bits16,
    Bits8,
    Bits4x2,
    Bits2x4,
    Bits1x8,
    Unknown, ///< of a tensor that cannot be read
};

struct DTypeInfo {
    DType dtype;
    int64_t size;
    /// Safetensors' name, or one in its style where it has no such type.
    std::string_view name;
    bool inSafetensors;
    std::string_view torchName;
    /// Empty for the types that torch saves in an untyped storage.
    std::string_view torchStorage;
    /// Set for the floating types that can be cast.
    std::optional<kernels::FloatType> floatType;
};

const DTypeInfo& infoOf(DType dtype);
std::optional<DType> dtypeNamed(std::string_view name);
std::optional<DType> dtypeOfTorchName(std::string_view name);
std::optional<DType> dtypeOfTorchStorage(std::string_view name);

inline int64_t sizeOf(DType dtype)
{
    return infoOf(dtype).size;
}
inline bool isFloat(DType dtype)
{
    return infoOf(dtype).floatType.has_value();
}
inline bool isFloat8(DType dtype)
{
    return isFloat(dtype) && sizeOf(dtype) == 1;
}
inline bool isComplex(DType dtype)
{
    return infoOf(dtype).torchName.starts_with("complex");
}

/// For people: "bf16".
std::string shortName(DType dtype);

} // namespace ckptscope
