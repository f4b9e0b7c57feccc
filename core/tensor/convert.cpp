#include "core/tensor/convert.h"

#include "core/io/error.h"
#include "core/kernels/decoding.h"
#include "core/tensor/unfilled.h"

#include <algorithm>

namespace ckptscope {
namespace {

std::byte* room(std::vector<std::byte>& buffer, int64_t count, DType dtype)
{
    // Never shrinks, since growing again would clear the memory.
    buffer.resize(std::max<size_t>(buffer.size(), count * sizeOf(dtype)));
    return buffer.data();
}

bool canOverflow(DType from, DType to)
{
    return from != to && (from == DType::F64 || to == DType::F16 || (from == DType::F32 && to == DType::BF16));
}

template <typename Stored, typename Result>
std::vector<Result> readAs(const Recipe& tensor, int64_t first, int64_t count)
{
    std::vector<Stored> values(count);
    readSlab(tensor, first, count, reinterpret_cast<std::byte*>(values.data()));
    return {values.begin(), values.end()};
}

} // namespace

SlabConverter::Slab SlabConverter::read(const Recipe& tensor, int64_t first, int64_t count, DType dtype,
                                        bool throughBf16)
{
    const DType from = tensor.dtype();
    const auto resultBytes = static_cast<size_t>(count * sizeOf(dtype));
    std::byte* stored = room(m_stored, count, from);
    readSlab(tensor, first, count, stored);

    throughBf16 = throughBf16 && dtype == DType::F32;
    if (from == dtype && !throughBf16) {
        return {{stored, resultBytes}};
    }

    // Everything passes through fp32, as in PyTorch.
    std::byte* result = stored;
    if (from != DType::F32) {
        result = room(m_wide, count, DType::F32);
        kernels::toFloat32(infoOf(from).floatType.value(), stored, result, count);
    }
    const DType narrowest = throughBf16 ? DType::BF16 : dtype;
    if (narrowest != DType::F32) {
        kernels::fromFloat32(infoOf(narrowest).floatType.value(), result, room(m_narrow, count, narrowest), count);
        result = m_narrow.data();
    }
    if (throughBf16) {
        result = room(m_wide, count, DType::F32);
        kernels::toFloat32(kernels::FloatType::BF16, m_narrow.data(), result, count);
    }

    size_t overflows = canOverflow(from, narrowest) ? countInfinities(*infoOf(dtype).floatType, result, count) : 0;
    if (overflows > 0) {
        overflows -= countInfinities(*infoOf(from).floatType, stored, count);
    }
    return {{result, resultBytes}, static_cast<int64_t>(overflows)};
}

std::vector<double> readDoubles(const Recipe& tensor, const Box& box)
{
    const int64_t count = elementCount(box.size);
    if (count == 0 || tensor.dtype() == DType::F64) {
        std::vector<double> values(count);
        if (count > 0) {
            tensor.readBox(box, reinterpret_cast<std::byte*>(values.data()));
        }
        return values;
    }
    std::vector<std::byte> stored(count * sizeOf(tensor.dtype()));
    tensor.readBox(box, stored.data());
    std::vector<float> values(count);
    kernels::toFloat32(infoOf(tensor.dtype()).floatType.value(), stored.data(),
                       reinterpret_cast<std::byte*>(values.data()), count);
    return {values.begin(), values.end()};
}

void readFloats(const Recipe& tensor, const Box& box, float* out)
{
    auto* outBytes = reinterpret_cast<std::byte*>(out);
    if (tensor.dtype() == DType::F32) {
        return tensor.readBox(box, outBytes);
    }
    const size_t count = elementCount(box.size);
    const Unfilled<std::byte> stored(count * sizeOf(tensor.dtype()));
    tensor.readBox(box, stored.data());
    if (tensor.dtype() == DType::I8) {
        kernels::widenCodes({reinterpret_cast<const int8_t*>(stored.data()), count}, out);
    } else if (tensor.dtype() == DType::U8) {
        kernels::widenCodes({reinterpret_cast<const uint8_t*>(stored.data()), count}, out);
    } else {
        kernels::toFloat32(infoOf(tensor.dtype()).floatType.value(), stored.data(), outBytes, count);
    }
}

void storeDoubles(std::span<const double> values, DType dtype, std::byte* out)
{
    if (dtype == DType::F64) {
        std::ranges::copy(std::as_bytes(values), out);
        return;
    }
    const std::vector<float> singles(values.begin(), values.end());
    kernels::fromFloat32(infoOf(dtype).floatType.value(), reinterpret_cast<const std::byte*>(singles.data()), out,
                         singles.size());
}

std::vector<int64_t> readIntegers(const Recipe& tensor, int64_t first, int64_t count)
{
    switch (tensor.dtype()) {
    case DType::I64: return readAs<int64_t, int64_t>(tensor, first, count);
    case DType::I32: return readAs<int32_t, int64_t>(tensor, first, count);
    default: throw damaged({}, "indices or scales have the type " + shortName(tensor.dtype()));
    }
}

std::vector<double> readReals(const Recipe& tensor, int64_t first, int64_t count)
{
    switch (tensor.dtype()) {
    case DType::F64: return readAs<double, double>(tensor, first, count);
    case DType::F32: return readAs<float, double>(tensor, first, count);
    default: {
        const std::vector<int64_t> integers = readIntegers(tensor, first, count);
        return {integers.begin(), integers.end()};
    }
    }
}

} // namespace ckptscope
