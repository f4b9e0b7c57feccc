#pragma once

#include "core/io/byte_source.h"
#include "core/pickle/object.h"
#include "core/tensor/dtype.h"

namespace ckptscope {

/// A pickle's reference to a block of bytes outside it.
struct StorageRef {
    std::string key;
    /// "FloatStorage", "QInt8Storage", "UntypedStorage".
    std::string className;
    /// Unknown if the class is.
    DType dtype = DType::Unknown;
    int64_t count = 0;
    /// Files from before torch 0.4 can refer to a part of a storage.
    int64_t viewOffset = 0;

    int64_t byteSize() const;
    /// 4 or 2 for the storages that pack several quantized codes into a byte, else 0.
    int packedBits() const;
};

/// Empty if the object is no reference to a storage.
std::optional<StorageRef> parseStorageRef(const pickle::Object& object);

} // namespace ckptscope
