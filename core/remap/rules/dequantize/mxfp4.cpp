// gpt-oss's experts. They are packed as [expert, out, in], and transformers has the floats as [expert, in, out].

#include "core/remap/rules/dequantize/scheme.h"

namespace ckptscope::apply {

std::optional<Item> decodeMxfp4(QuantizedWeight& weight)
{
    const std::string name = weight.name();
    const std::string stem = name.substr(0, name.rfind('_'));
    const std::string method = weight.settings().method();
    if (name != stem + "_blocks" || !weight.has(stem + "_scales") || (!method.empty() && method != "mxfp4")) {
        return std::nullopt;
    }
    requireType(weight.codes(), DType::U8, 4, "its codes");
    const Shape& shape = weight.codes().shape();
    if (shape[3] != 16) {
        unfit("its blocks are not of 32 values, as those of MXFP4 are");
    }
    const Term bytes = reshaped(weight.codes(), {shape[0], shape[1], shape[2] * 16});
    const Term values = fourBitFloats(unpackedAndTransposed(bytes, shape[2] * 32, kernels::BitOrder::LowFirst));
    const Term scales = powersOfTwo(transposed(weight.take(stem + "_scales")));
    return weight.finish(stem, roundedTo(decodedByBlocks(values, scales, {}, {1, 32, 1}), DType::BF16), "MXFP4");
}

} // namespace ckptscope::apply
