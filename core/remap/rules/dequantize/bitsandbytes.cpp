// bitsandbytes' nf4, fp4 and int8.

#include "core/io/checked.h"
#include "core/io/error.h"
#include "core/remap/rules/dequantize/scheme.h"
#include "core/text/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply {
namespace {

/// Its kernels have these built in, and do not read the quant_map that is saved.
constexpr auto nf4Values = std::to_array<float>(
    {-1.0F, -0.6961928009986877F, -0.5250730514526367F, -0.39491748809814453F, -0.28444138169288635F,
     -0.18477343022823334F, -0.09105003625154495F, 0.0F, 0.07958029955625534F, 0.16093020141124725F,
     0.24611230194568634F, 0.33791524171829224F, 0.44070982933044434F, 0.5626170039176941F, 0.7229568362236023F, 1.0F});
constexpr auto fp4Values = std::to_array<float>({0, 0.0625F / 12, 8.0F / 12, 1, 4.0F / 12, 0.5, 2.0F / 12, 0.25, 0,
                                                 -0.0625F / 12, -8.0F / 12, -1, -4.0F / 12, -0.5, -2.0F / 12, -0.25});

int64_t positiveIn(const Json& value)
{
    if (!value.is_number_integer() || value < 1 || value > limits::tensorElements) {
        unfit(fmt::format("its quant_state gives the size {}", inlineJson(value)));
    }
    return value.get<int64_t>();
}

void requireKnownState(const Json& state, std::string_view type)
{
    constexpr std::array understood{"quant_type",       "blocksize",    "dtype",        "shape",
                                    "nested_blocksize", "nested_dtype", "nested_offset"};
    if (member(state, "quant_type") != Json(type) || !member(state, "dtype").is_string() ||
        !member(state, "shape").is_array()) {
        unfit("its quant_state is malformed");
    }
    for (const auto& [name, value] : state.items()) {
        if (std::ranges::count(understood, name) == 0) {
            unfit(fmt::format("its quant_state has the unknown setting '{}'", name));
        }
    }
}

/// With double quantization, the scales are 8-bit codes themselves.
Term absmaxOf(QuantizedWeight& weight, const Json& state)
{
    Term absmax = weight.take(weight.name() + ".absmax");
    const Json& offset = member(state, "nested_offset");
    requireType(absmax, offset.is_null() ? DType::F32 : DType::U8, 1, "its scales");
    if (offset.is_null()) {
        return absmax;
    }
    const Term table = weight.take(weight.name() + ".nested_quant_map");
    if (!offset.is_number() || member(state, "nested_dtype") != "float32" || table.shape() != Shape{256} ||
        table.dtype() != DType::F32) {
        unfit("its nested scales are not the 256 float32 codes that bitsandbytes writes");
    }
    const double added = offset.get<float>();
    const Term scaled = decodedByBlocks(lookedUp(absmax, table), weight.take(weight.name() + ".nested_absmax"), {},
                                        {positiveIn(member(state, "nested_blocksize"))});
    return terms::computed({scaled}, fmt::format("{{0}} + {}", added), [added](const double* x) { return *x + added; });
}

Item decodeFourBits(QuantizedWeight& weight, const std::string& stateName, std::string_view type)
{
    const Json state = parseJson(weight.takeBytes(stateName), {});
    requireKnownState(state, type);
    Shape shape;
    std::ranges::transform(state["shape"], std::back_inserter(shape), positiveIn);
    const auto dtype = dtypeOfTorchName(state["dtype"].get<std::string>());
    // One row of codes would stand for the transposed weight.
    const Term& codes = weight.codes();
    if (!dtype || !isFloat(*dtype) || codes.shape() != Shape{codes.tensor->count(), 1}) {
        unfit("its codes are not the one column of floats that bitsandbytes saves");
    }
    weight.take(weight.name() + ".quant_map");
    const Term values = lookedUp(
        unpacked(reshaped(codes, {codes.tensor->count()}), 4, elementCount(shape), kernels::BitOrder::HighFirst),
        terms::table(type == "nf4" ? nf4Values : fp4Values));
    const Term decoded = decodedByBlocks(values, absmaxOf(weight, state), {}, {positiveIn(member(state, "blocksize"))});
    return weight.finish(weight.name(), weight.asItsModuleHasIt(reshaped(roundedTo(decoded, *dtype), shape)),
                         fmt::format("bitsandbytes {}{}", state.contains("nested_offset") ? "nested " : "", type));
}

Item decodeEightBits(QuantizedWeight& weight)
{
    const Term& codes = weight.codes();
    requireType(codes, DType::I8, 2, "its codes");
    if (weight.has("weight_format") && weight.takeBytes("weight_format").find_first_not_of('\0') != std::string::npos) {
        unfit("its codes are in the tiles of a GPU, and only plain rows can be decoded");
    }
    const Term scaled = decodedByBlocks(codes, weight.take("SCB"), {}, {1, codes.shape()[1]});
    return weight.finish(
        "weight",
        weight.asItsModuleHasIt(decodedByBlocks(scaled, terms::table(std::array{1.0F / 127}), {}, codes.shape())),
        "bitsandbytes int8");
}

} // namespace

std::optional<Item> decodeBitsAndBytes(QuantizedWeight& weight)
{
    for (const char* type : {"nf4", "fp4"}) {
        if (const std::string state = weight.name() + ".quant_state.bitsandbytes__" + type; weight.has(state)) {
            return decodeFourBits(weight, state, type);
        }
    }
    return weight.name() == "weight" && weight.has("SCB") ? std::optional(decodeEightBits(weight)) : std::nullopt;
}

} // namespace ckptscope::apply
