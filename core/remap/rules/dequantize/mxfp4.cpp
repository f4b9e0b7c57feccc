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
    const Term values = fourBitFloats(reshaped(weight.codes(), {shape[0], shape[1], shape[2] * shape[3]}));
    const Term decoded = decodedByBlocks(values, powersOfTwo(weight.take(stem + "_scales")), {}, {1, 1, 32});
    return weight.finish(stem, permuted(roundedTo(decoded, DType::BF16), {0, 2, 1}), "MXFP4");
}

} // namespace ckptscope::apply
