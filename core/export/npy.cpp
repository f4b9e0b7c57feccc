#include "core/export/npy.h"

#include "core/export/destination.h"
#include "core/io/checked.h"
#include "core/io/platform/atomic_output.h"
#include "core/tensor/convert.h"
#include "core/values/numbers.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

Tensor storable(const Tensor& tensor)
{
    return tensor->dtype() == DType::C64 || tensor->dtype() == DType::C128 ? tensor : asReal(tensor);
}

/// Format version 1.0, whose header is a Python dict padded to 64 bytes.
std::string headerOf(DType dtype, const Shape& shape)
{
    constexpr size_t prefixSize = 10;
    // NumPy's letter for a kind is the first of PyTorch's name for it.
    std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': (",
                                   sizeOf(dtype) == 1 ? '|' : '<', infoOf(dtype).torchName[0], sizeOf(dtype));
    for (const int64_t size : shape) {
        text += fmt::format("{}, ", size);
    }
    text += ")}";
    text += std::string(63 - (prefixSize + text.size()) % 64, ' ') + '\n';
    return std::string("\x93NUMPY\x01", 7) + '\0' + static_cast<char>(text.size() % 256) +
           static_cast<char>(text.size() / 256) + text;
}

} // namespace

DType npyTypeOf(const Tensor& tensor)
{
    const DType dtype = storable(tensor)->dtype();
    return dtype == DType::BF16 || isFloat8(dtype) ? DType::F32 : dtype;
}

void saveNpy(const Tensor& tensor, const std::filesystem::path& target,
             const std::vector<std::filesystem::path>& inputs, const Work& work)
{
    constexpr size_t mostDimensions = 64;
    const Tensor values = storable(tensor);
    if (values->presence() != Presence::Stored || values->shape().size() > mostDimensions) {
        throw Error(ErrorKind::Refused, target, "the tensor has no values, or more dimensions than NumPy allows");
    }
    if (std::error_code ignored; is_directory(target, ignored)) {
        throw Error(ErrorKind::Refused, target, "it is a folder", "Choose the name of a file");
    }
    refuseOverwritingInput(target, inputs);
    const DType dtype = npyTypeOf(tensor);
    const std::string header = headerOf(dtype, values->shape());
    checkFreeSpace(target, checkedMultiply(values->count(), sizeOf(dtype)));

    AtomicOutput output(target);
    OutputFile file(output.draft(), target);
    file.write(0, std::as_bytes(std::span(header)));
    std::vector<SlabConverter> converters(work.threads);
    forEachSlab({slicingOf({values.get()}, work.threads)}, work, [&](const Slab& slab, unsigned thread) {
        file.write(std::ssize(header) + slab.first * sizeOf(dtype),
                   converters[thread].read(*values, slab.first, slab.count, dtype).bytes);
    });
    file.close(true);
    output.commit(true, true);
}

} // namespace ckptscope
