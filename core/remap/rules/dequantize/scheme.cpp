#include "core/remap/rules/dequantize/scheme.h"

#include "core/io/error.h"
#include "core/remap/rules/lora/lora_orientation.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply {
namespace {

bool isSwitchedOn(const Node& setting)
{
    return setting.isContainer()
               ? !setting.children.empty()
               : !setting.is(Node::Kind::None) && !setting.text.empty() && lowerCase(setting.text) != "false";
}

} // namespace

std::string QuantizationSettings::text(std::string_view path) const
{
    const Node* setting = findNode(*config, path);
    return setting && !setting->is(Node::Kind::None) ? lowerCase(setting->text) : "";
}

void QuantizationSettings::requireOnly(std::span<const std::string_view> understood) const
{
    for (const Node& setting : config->children) {
        if (isSwitchedOn(setting) && std::ranges::count(understood, setting.name) == 0) {
            unfit(fmt::format("config.json sets '{}', which may change what the codes mean", setting.name));
        }
    }
}

QuantizationSettings quantizationSettings(const WorkingSet& working, Packing packing)
{
    static const Node none;
    for (const char* path : {"quantization_config", "text_config.quantization_config", "compression_config"}) {
        if (const Node* config = findNode(working.config(), path); config && !config->children.empty()) {
            return {config, packing};
        }
    }
    return {&none, packing};
}

QuantizedWeight::QuantizedWeight(size_t index, WorkingSet& working, const Companions& companions,
                                 const QuantizationSettings& settings)
    : m_working(working), m_settings(settings), m_codes(m_derivation.of(working.items()[index]))
{
    for (const size_t other : companions.of(index)) {
        const Item& item = working.items()[other];
        if (const Companion& companion = *companions.at(other);
            companion.kind == CompanionKind::Quantization && companion.isNeeded() &&
            !m_parts.emplace(item.key.substr(scopeWithDot(key()).size()), &item).second) {
            unfit(fmt::format("two tensors are called '{}'", item.key));
        }
    }
}

Term QuantizedWeight::take(const std::string& name)
{
    const auto part = m_parts.extract(name);
    if (!part) {
        unfit(fmt::format("it lacks '{}'", joinPath(parentPath(key()), name)));
    }
    return m_derivation.of(*part.mapped());
}

std::string QuantizedWeight::takeBytes(const std::string& name)
{
    constexpr int64_t mostBytes = 4096;
    const Tensor tensor = take(name).tensor;
    if (tensor->presence() != Presence::Stored || tensor->byteSize() > mostBytes) {
        unfit(fmt::format("its settings in '{}' cannot be read: {}", name,
                          tensor->byteSize() > mostBytes ? "they are too long" : tensor->reason()));
    }
    std::string bytes(tensor->byteSize(), '\0');
    readSlab(*tensor, 0, tensor->count(), reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
}

Term QuantizedWeight::asItsModuleHasIt(const Term& matrix) const
{
    if (!lora::isNamedLikeConv1d(parentPath(key()))) {
        return matrix;
    }
    // Other models have these names for a plain Linear.
    constexpr std::array withConv1d{"gpt2", "openai-gpt", "imagegpt", "decision_transformer"};
    const Node& config = m_working.config();
    const Node* type =
        findNode(config, isWithin(key(), "decoder") && config.child("decoder") ? "decoder.model_type" : "model_type");
    if (!type) {
        m_working.report(
            fmt::format("no config.json says whether '{}' is a Conv1D, as in GPT-2; if so, transpose its weight",
                        parentPath(key())));
    }
    return type && std::ranges::count(withConv1d, type->text) > 0 ? transposed(matrix) : matrix;
}

Item QuantizedWeight::finish(std::string_view name, const Term& weight, std::string scheme) const
{
    if (!m_parts.empty()) {
        unfit(fmt::format("'{}' belongs to it, and is no part of {}", m_parts.begin()->second->key, scheme));
    }
    std::ranges::for_each(m_derivation.inputs(), [](const Item* item) { requireUnmoved(*item); });
    return m_derivation.finish(m_working, joinPath(parentPath(key()), name), weight, std::move(scheme));
}

void requireUnmoved(const Item& item)
{
    if (const Stage* earlier = lastRearrangement(item)) {
        unfit(fmt::format("rule {} has moved its values away from their scales; move this rule above it",
                          earlier->rule + 1));
    }
}

Term fourBitFloats(const Term& codes)
{
    constexpr auto values = std::to_array<float>({0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0F, -0.5, -1, -1.5, -2, -3, -4, -6});
    return lookedUp(codes, terms::table(values));
}

} // namespace ckptscope::apply
