#include "core/formats/torch/torchao.h"

#include "core/tensor/codes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope {

Tensor parseTorchAo(TorchTensors& tensors, std::string_view className, const Recipe& wrapper,
                    const pickle::Object& attributes)
{
    const bool isInt8 = className.ends_with(".Int8Tensor");
    if (!className.starts_with("torchao.") || (!isInt8 && !className.ends_with(".Float8Tensor"))) {
        return nullptr;
    }
    // All but the first four serve activations or kernels. SmoothQuant's act_pre_scale has changed the weight.
    constexpr std::array understood{"qdata",
                                    "scale",
                                    "zero_point",
                                    "block_size",
                                    "act_quant_kwargs",
                                    "act_quant_scale",
                                    "act_quant_zero_point",
                                    "reduce_range",
                                    "mm_config",
                                    "kernel_preference",
                                    "_is_param"};
    const pickle::Object instance{.state = &attributes};
    for (const auto& [name, value] : instance.attributes()) {
        if (!value->is(pickle::Kind::None) && std::ranges::count(understood, name->text) == 0) {
            return nullptr;
        }
    }
    const auto tensorAt = [&](std::string_view name) { return tensors.tensorOf(instance.attribute(name)); };
    const Tensor codes = tensorAt("qdata");
    const Tensor scales = tensorAt("scale");
    const Tensor zeros = tensorAt("zero_point");
    const auto block = instance.attribute("block_size").integers();
    if (!codes || !scales || !block || codes->shape() != wrapper.shape() ||
        (!zeros && !instance.attribute("zero_point").is(pickle::Kind::None))) {
        return nullptr;
    }
    return std::make_shared<EncodedTensor>(roundedTo(decodedByBlocks(codes, scales, zeros, *block), wrapper.dtype()),
                                           isInt8 ? "torchao int8" : "torchao float8",
                                           fmt::format("it is a {}, which must be dequantized", className));
}

} // namespace ckptscope
