// torchao's tensors, as torch.save keeps them whole and as safetensors has them taken apart.

#include "core/formats/safetensors/safetensors_header.h"
#include "core/remap/rules/dequantize/scheme.h"
#include "core/text/json.h"

#include <fmt/format.h>

namespace ckptscope::apply {
namespace {

/// What torchao has recorded of a tensor in a safetensors header, or null.
Json torchAoDescription(const WorkingSet& working, const Item& codes)
{
    const Checkpoint* checkpoint = working.context().checkpoint;

    const Node* metadata = checkpoint ? checkpoint->contents().tree.child("__metadata__") : nullptr;
    const Node* entry = metadata ? metadata->child(joinPath(parentPath(codes.key), "weight")) : nullptr;
    return entry ? parseJson(entry->text, {}) : Json();
}

} // namespace

std::optional<Item> decodeTorchAo(QuantizedWeight& weight)
{
    if (const auto* encoded = dynamic_cast<const EncodedTensor*>(weight.codes().tensor.get())) {
        return weight.finish(weight.name(), {encoded->decoded(), "$0.dequantize()"}, encoded->scheme());
    }
    if (weight.name() != "_weight_qdata") {
        return std::nullopt;
    }
    const Json description = torchAoDescription(weight.working(), weight.item());
    const bool isInt8 = member(description, "_type") == "Int8Tensor";
    const Json& settings = member(description, "_data");
    const auto block = naturalsIn(member(settings, "block_size"));
    const Json& typeName = member(member(settings, "dtype"), "_data");
    const auto dtype = typeName.is_string() ? dtypeOfTorchName(typeName.get<std::string>()) : std::nullopt;
    if ((!isInt8 && member(description, "_type") != "Float8Tensor") || !block || !dtype) {
        unfit(description.is_null() ? "torchao says what it is in the metadata, which are read only from a single file "
                                      "and under the saved names"
                                    : "it is neither torchao's Int8Tensor nor its Float8Tensor");
    }
    const Term scales = weight.take("_weight_scale");
    const Term decoded = decodedByBlocks(weight.codes(), scales, weight.takeIfThere("_weight_zero_point"), *block);
    return weight.finish("weight", roundedTo(decoded, *dtype), isInt8 ? "torchao int8" : "torchao float8");
}

} // namespace ckptscope::apply
