// GPTQ and AWQ, which keep a weight as [in, out] in words of 32 bits.

#include "core/io/checked.h"
#include "core/remap/rules/dequantize/scheme.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply {
namespace {

/// These say how the codes were found or are run, or what the shapes show too.
constexpr auto gptqSettings = std::to_array<std::string_view>({"quant_method",
                                                               "method",
                                                               "checkpoint_format",
                                                               "format",
                                                               "version",
                                                               "bits",
                                                               "w_bit",
                                                               "group_size",
                                                               "q_group_size",
                                                               "sym",
                                                               "zero_point",
                                                               "dynamic",
                                                               "pack_dtype",
                                                               "pack_impl",
                                                               "lm_head",
                                                               "desc_act",
                                                               "act_group_aware",
                                                               "static_groups",
                                                               "true_sequential",
                                                               "damp_percent",
                                                               "damp_auto_increment",
                                                               "mse",
                                                               "meta",
                                                               "dataset",
                                                               "tokenizer",
                                                               "batch_size",
                                                               "model_seqlen",
                                                               "pad_token_id",
                                                               "cache_block_outputs",
                                                               "model_name_or_path",
                                                               "model_file_base_name",
                                                               "block_name_to_quantize",
                                                               "module_name_preceding_first_block",
                                                               "modules_in_block_to_quantize",
                                                               "modules_to_not_convert",
                                                               "backend",
                                                               "use_cuda_fp16",
                                                               "use_exllama",
                                                               "disable_exllama",
                                                               "exllama_config",
                                                               "max_input_length",
                                                               "do_fuse",
                                                               "fuse_max_seq_len",
                                                               "modules_to_fuse"});

constexpr std::string_view sayPacking =
    R"(if you know that it is plain, give the rule "packing": "gptq", "gptq_v2" or "awq")";

/// The two share their names, and GPTQ's two conventions their shapes too.
Packing packingOf(const QuantizationSettings& settings)
{
    if (settings.packing != Packing::AsConfigSays) {
        return settings.packing;
    }
    const std::string method = settings.method();
    if (method != "gptq" && method != "awq") {
        unfit(fmt::format("{}; {}",
                          method.empty() ? "no config.json says how it is packed"
                                         : fmt::format("config.json names the method '{}'", method),
                          sayPacking));
    }
    settings.requireOnly(gptqSettings);
    std::set<std::string> formats{settings.text("checkpoint_format"), settings.text("format"),
                                  method == "awq" ? settings.text("version") : ""};
    formats.erase("");
    const std::string format = fmt::format("{}", fmt::join(formats, " and "));
    if (method == "awq" && (format.empty() || format == "gemm") && settings.text("backend") != "llm-awq") {
        return Packing::Awq;
    }
    if (method == "gptq" && (format.empty() || format == "gptq" || format == "gptq_v2")) {
        return format == "gptq_v2" ? Packing::GptqV2 : Packing::Gptq;
    }
    unfit(fmt::format("config.json names the format '{}', which ckptscope does not decode", format));
}

/// All as [out, in] or [out, groups].
struct GroupedCodes {
    Term codes;
    Term scales;
    Term zeros;
};

Item finishGroups(QuantizedWeight& weight, GroupedCodes parts, std::string scheme)
{
    auto& [codes, scales, zeros] = parts;
    const DType dtype = scales.dtype();
    requireWideFloat(*scales.tensor);
    if (zeros.shape() != scales.shape()) {
        unfit("its zero points are not as many as its scales");
    }
    int64_t groupSize = codes.shape()[1] / scales.shape()[1];
    if (const Term groups = weight.takeIfThere("g_idx")) {
        scales = pickedColumns(scales, groups);
        zeros = pickedColumns(zeros, groups);
        groupSize = 1;
    } else if (weight.settings().text("desc_act") == "true") {
        unfit("config.json says that its columns are reordered (desc_act), but it has no g_idx");
    } else if (const auto stated = parseNatural(weight.settings().text("group_size"));
               stated > 0 && dividedUp(codes.shape()[1], *stated) == scales.shape()[1]) {
        groupSize = *stated;
    } else if (groupSize * scales.shape()[1] != codes.shape()[1]) {
        unfit("its columns do not divide into its groups");
    }
    return weight.finish(
        "weight", weight.asItsModuleHasIt(roundedTo(decodedByBlocks(codes, scales, zeros, {1, groupSize}), dtype)),
        std::move(scheme));
}

/// The first convention stores each zero point less one. GPTQModel takes that from whole words, so a zero point of 0
/// borrows from its neighbour; but for 3 bits from each code.
Term gptqZeros(const Term& words, int bits, int64_t length, Packing packing)
{
    if (packing == Packing::GptqV2) {
        return unpacked(words, bits, length);
    }
    if (bits == 3) {
        return lookedUp(unpacked(words, bits, length), terms::table(std::to_array<float>({1, 2, 3, 4, 5, 6, 7, 0})));
    }
    const uint32_t ones = 0xFFFFFFFF / ((1U << bits) - 1);
    return unpacked(Term{plusWord(words.tensor, ones), fmt::format("({} + {:#x})", words.python, ones)}, bits, length);
}

Item decodeGptq(QuantizedWeight& weight, const Term& scales, const Term& zeros, Packing packing)
{
    const Term& words = weight.codes();
    const int64_t rows = scales.shape()[0];
    const auto fits = [&](int bits) {
        return zeros.shape()[1] * 32 == rows * bits && words.shape()[0] * 32 % bits == 0;
    };
    constexpr std::array sizes{2, 3, 4, 8};
    const auto* bits = std::ranges::find_if(sizes, fits);
    if (bits == sizes.end() || words.shape()[1] != rows) {
        unfit("its shapes are not those of GPTQ with 2, 3, 4 or 8 bits");
    }
    return finishGroups(weight,
                        {unpacked(transposed(words), *bits, words.shape()[0] * 32 / *bits), scales,
                         transposed(gptqZeros(zeros, *bits, rows, packing))},
                        fmt::format("GPTQ {}-bit", *bits));
}

Item decodeAwq(QuantizedWeight& weight, const Term& scales, const Term& zeros)
{
    const auto codesOf = [&scales](const Term& words) {
        return unpackedAndTransposed(words, scales.shape()[0], kernels::BitOrder::EvensFirst);
    };
    return finishGroups(weight, {codesOf(weight.codes()), scales, codesOf(zeros)}, "AWQ 4-bit");
}

} // namespace

std::optional<Item> decodeGptqOrAwq(QuantizedWeight& weight)
{
    if (weight.name() != "qweight" || !weight.has("qzeros") || !weight.has("scales")) {
        return std::nullopt;
    }
    if (const std::string_view module = lastSegment(parentPath(weight.key()));
        (contains(module, "embed") && module != "embed_out") || module == "wte") {
        unfit("it is an embedding, whose codes lie the other way round than a Linear's, and only those are decoded");
    }
    const Packing packing = packingOf(weight.settings());
    const Term scales = weight.take("scales");
    const Term zeros = weight.take("qzeros");
    requireType(weight.codes(), DType::I32, 2, "its codes");
    requireType(zeros, DType::I32, 2, "its zero points");
    requireType(scales, scales.dtype(), 2, "its scales");
    return packing == Packing::Awq ? decodeAwq(weight, transposed(scales), zeros)
                                   : decodeGptq(weight, transposed(scales), zeros, packing);
}

} // namespace ckptscope::apply
