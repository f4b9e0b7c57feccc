// compressed-tensors' integers and 4-bit floats. Its float8 is like anyone's.

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/little_endian.h"
#include "core/remap/rules/dequantize/scheme.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply {
namespace {

/// What each group of modules says under this path.
std::vector<std::string> inEachGroup(const QuantizationSettings& settings, std::string_view path)
{
    std::vector<std::string> texts;
    const Node* groups = settings.config->child("config_groups");
    for (const Node& group : groups ? std::span(groups->children) : std::span<const Node>()) {
        if (std::string text = QuantizationSettings{&group}.text(path); !text.empty()) {
            texts.push_back(std::move(text));
        }
    }
    return texts;
}

/// One scale is for the tensor, for a row, or for an equal share of a row.
Shape blockFor(const Shape& shape, const Term& scales, const QuantizationSettings& settings)
{
    if (scales.tensor->count() == 1) {
        return shape;
    }
    const int64_t groups = scales.tensor->count() / shape[0];
    const auto sizes = inEachGroup(settings, "weights.group_size");
    const bool isEven = groups > 0 && shape[1] % groups == 0;
    if (!isEven ||
        (groups > 1 && !sizes.empty() && std::ranges::count(sizes, std::to_string(shape[1] / groups)) == 0)) {
        unfit(fmt::format("its scales of {} are not one for the tensor, for each row or for each group of the config",
                          shapeText(scales.shape())));
    }
    return {1, shape[1] / groups};
}

/// Some releases left the zero points out of the file.
void requireZeroPoints(const QuantizedWeight& weight)
{
    const auto symmetries = inEachGroup(weight.settings(), "weights.symmetric");
    const auto isZeroPoint = [](const Item& item) { return item.key.ends_with("weight_zero_point"); };
    if (!weight.has("weight_zero_point") && std::ranges::count(symmetries, "false") > 0 &&
        (std::ranges::count(symmetries, "true") == 0 || std::ranges::none_of(weight.working().items(), isZeroPoint))) {
        unfit("config.json says that it is asymmetric, but its zero points were not saved");
    }
}

Item decodeIntegers(QuantizedWeight& weight, const Term& codes, const Term& zeros, std::string scheme)
{
    Term scales = weight.take("weight_scale");
    const DType dtype = scales.dtype();
    requireWideFloat(*scales.tensor);
    const Shape block = blockFor(codes.shape(), scales, weight.settings());
    if (const Term groups = weight.takeIfThere("weight_g_idx")) {
        requireType(scales, dtype, 2, "its scales");
        if (zeros && zeros.shape() != scales.shape()) {
            unfit("its zero points are not as many as its scales");
        }
        const Term decoded = decodedByBlocks(codes, pickedColumns(scales, groups),
                                             zeros ? pickedColumns(zeros, groups) : Term(), {1, 1});
        return weight.finish("weight", roundedTo(decoded, dtype), std::move(scheme));
    }
    return weight.finish("weight", roundedTo(decodedByBlocks(codes, scales, zeros, block), dtype), std::move(scheme));
}

/// Packing has added half their range to them.
Term signedCodes(const Term& words, int bits, int64_t length)
{
    std::vector<float> values(size_t{1} << bits);
    const int half = 1 << (bits - 1);
    std::ranges::generate(values, [code = -half]() mutable { return static_cast<float>(code++); });
    const Term codes = unpacked(words, bits, length);
    return {lookedUp(codes.tensor, tableOf(values)), fmt::format("({}.float() - {})", codes.python, half)};
}

Item decodePackedIntegers(QuantizedWeight& weight)
{
    const Term& words = weight.codes();
    requireType(words, DType::I32, 2, "its codes");
    const std::string shape = weight.takeBytes("weight_shape");
    const auto sizeAt = [&shape](size_t dim) -> int64_t {
        return shape.size() == 16 ? loadLittle<int64_t>(&shape[8 * dim]) : loadLittle<int32_t>(&shape[4 * dim]);
    };
    if ((shape.size() != 16 && shape.size() != 8) || sizeAt(0) != words.shape()[0] || sizeAt(1) < 1 ||
        sizeAt(1) > limits::tensorElements) {
        unfit("its weight_shape does not fit its codes");
    }
    // Releases differ in how they pack other sizes, which may take as many words.
    std::vector<std::string> stated = inEachGroup(weight.settings(), "weights.num_bits");
    std::vector<int> fitting;
    for (int bits = 1; bits <= 8; ++bits) {
        if (dividedUp(sizeAt(1) * bits, 32) == words.shape()[1] &&
            (stated.empty() || std::ranges::count(stated, std::to_string(bits)) > 0)) {
            fitting.push_back(bits);
        }
    }
    if (fitting != std::vector{4} && fitting != std::vector{8}) {
        unfit("its codes are not plainly of 4 or 8 bits");
    }
    const int bits = fitting[0];
    requireZeroPoints(weight);
    Term zeros = weight.takeIfThere("weight_zero_point");
    if (zeros && zeros.dtype() == DType::I32) {
        zeros = transposed(signedCodes(transposed(zeros), bits, sizeAt(0)));
    }
    return decodeIntegers(weight, signedCodes(words, bits, sizeAt(1)), zeros,
                          fmt::format("compressed-tensors packed int{}", bits));
}

Tensor everyE4M3()
{
    std::array<std::byte, 256> codes{};
    std::ranges::generate(codes, [code = 0]() mutable { return static_cast<std::byte>(code++); });
    std::array<float, codes.size()> values{};
    kernels::toFloat32(kernels::FloatType::E4M3, codes.data(), reinterpret_cast<std::byte*>(values.data()),
                       codes.size());
    return tableOf(values);
}

Item decodePackedFloats(QuantizedWeight& weight)
{
    requireType(weight.codes(), DType::U8, 2, "its codes");
    const Term values = fourBitFloats(unpacked(weight.codes(), 4, 2 * weight.codes().shape()[1]));
    const Term scales = weight.take("weight_scale");
    if (scales.dtype() == DType::U8) {
        return weight.finish("weight",
                             roundedTo(decodedByBlocks(values, powersOfTwo(scales), {}, {1, 32}), DType::BF16),
                             "compressed-tensors MXFP4");
    }
    requireType(scales, DType::F8E4M3, 2, "its scales");
    // Dividing the 256 possible scales is quicker than dividing all.
    const Term everyScale{everyE4M3(), "torch.arange(256).byte().view(torch.float8_e4m3fn)"};
    const Term table = terms::computed({everyScale, reshaped(weight.take("weight_global_scale"), {1})}, "{0} / {1}",
                                       [](const double* x) { return x[0] / x[1]; });
    const Term divided = lookedUp(unpacked(scales, 8, scales.shape()[1]), table);
    return weight.finish("weight", roundedTo(decodedByBlocks(values, divided, {}, {1, 16}), DType::BF16),
                         "compressed-tensors NVFP4");
}

} // namespace

void requireKnownCompression(const QuantizationSettings& settings)
{
    constexpr std::array formats{"",
                                 "dense",
                                 "mixed-precision",
                                 "naive-quantized",
                                 "int-quantized",
                                 "float-quantized",
                                 "pack-quantized",
                                 "mxfp8-quantized",
                                 "mxfp4-pack-quantized",
                                 "nvfp4-pack-quantized"};
    std::vector<std::string> stated = inEachGroup(settings, "format");
    stated.insert(stated.end(), {settings.text("format"), settings.text("sparsity_config.format")});
    for (const std::string& format : stated) {
        if (std::ranges::count(formats, format) == 0) {
            unfit(fmt::format("config.json names the format '{}', which ckptscope does not decode", format));
        }
    }
}

std::optional<Item> decodeCompressedTensors(QuantizedWeight& weight)
{
    const QuantizationSettings& settings = weight.settings();
    const bool isStated = settings.method() == "compressed-tensors";
    const bool isPacked = weight.name() == "weight_packed" && (isStated || settings.method().empty());
    // Other libraries have these names too, and divide by the scale or pack two codes into one.
    const bool isPlain =
        weight.name() == "weight" && weight.codes().dtype() == DType::I8 && weight.has("weight_scale") && isStated;
    if (!isPacked && !isPlain) {
        return std::nullopt;
    }
    requireKnownCompression(settings);
    for (const std::string& type : inEachGroup(settings, "weights.type")) {
        if (type != "int" && type != "float") {
            unfit(fmt::format("config.json names weights of the type '{}', which ckptscope does not decode", type));
        }
    }
    if (!isStated) {
        weight.working().report("no config.json says whether the weights are rotated as well as scaled");
    }
    if (isPacked) {
        return weight.codes().dtype() == DType::U8 ? decodePackedFloats(weight) : decodePackedIntegers(weight);
    }
    requireType(weight.codes(), DType::I8, 2, "its codes");
    requireZeroPoints(weight);
    return decodeIntegers(weight, weight.codes(), weight.takeIfThere("weight_zero_point"), "compressed-tensors int8");
}

} // namespace ckptscope::apply
