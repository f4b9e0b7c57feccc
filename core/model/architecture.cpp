#include "core/model/architecture.h"

#include "core/formats/config_file.h"
#include "core/model/model_config.h"
#include "core/text/strings.h"

#include <charconv>

namespace ckptscope {
namespace {

const Node* metadataOf(const Checkpoint& checkpoint, std::string_view name)
{
    const Node* metadata = checkpoint.contents().tree.child("__metadata__");
    return metadata ? metadata->child(name) : nullptr;
}

/// The first of these that is a positive number, or 0.
int64_t numberIn(const Node& node, std::initializer_list<std::string_view> names)
{
    for (const std::string_view name : names) {
        if (const Node* child = node.child(name); child && parseNatural(child->text) > 0) {
            return *parseNatural(child->text);
        }
    }
    return 0;
}

bool isPartlyRotary(const Node& node, int64_t headSize)
{
    const auto isFraction = [&node](std::string_view path) {
        const Node* share = findNode(node, path);
        double value = 1;
        if (share) {
            std::from_chars(share->text.data(), share->text.data() + share->text.size(), value);
        }
        return value < 1;
    };
    const int64_t rotating = numberIn(node, {"rotary_dim", "qk_rope_head_dim"});
    return (rotating > 0 && rotating < headSize) ||
           std::ranges::any_of(
               std::array{"partial_rotary_factor", "rope_parameters.partial_rotary_factor", "rotary_pct"}, isFraction);
}

/// In the words of our specs, of transformers and of Meta's params.json.
std::optional<HeadCounts> headsIn(const Node& node)
{
    const int64_t heads = numberIn(node, {"heads", "num_attention_heads", "n_heads", "n_head"});
    const auto isSet = [&node](std::string_view name) {
        const Node* flag = node.child(name);
        return flag && (flag->text == "true" || flag->text == "True");
    };
    // The first Falcons and GPTBigCode share one head, whatever their other numbers say.
    const int64_t shared = isSet("multi_query") && !isSet("new_decoder_architecture")
                               ? 1
                               : numberIn(node, {"kv_heads", "num_key_value_heads", "n_kv_heads", "num_kv_heads"});
    int64_t size = numberIn(node, {"head_size", "head_dim"});
    if (size == 0 && heads > 0) {
        size = numberIn(node, {"hidden_size", "dim", "n_embd"}) / heads;
    }
    return heads > 0 && size > 0
               ? std::optional(HeadCounts{heads, shared > 0 ? shared : heads, size, isPartlyRotary(node, size)})
               : std::nullopt;
}

} // namespace

Architecture::Architecture(const Checkpoint& checkpoint)
{
    if (const Node* modules = metadataOf(checkpoint, "heads")) {
        for (const Node& module : modules->children) {
            if (const auto counts = headsIn(module)) {
                m_heads.emplace(module.name, *counts);
            }
        }
        return;
    }
    if (!describingFolder(checkpoint.contents())) {
        return;
    }
    const Node& config = configOf(checkpoint.contents());
    if (const auto counts = headsIn(config);
        counts && !config.child("vision_config") && !config.child("audio_config")) {
        m_heads.emplace("", *counts);
    }
    if (const Node* block = findNode(config, "quantization_config.weight_block_size");
        block && numberIn(*block, {"0"}) > 0 && numberIn(*block, {"1"}) > 0) {
        m_float8Block = {numberIn(*block, {"0"}), numberIn(*block, {"1"})};
    }
}

std::optional<HeadCounts> Architecture::headsAt(std::string_view key) const
{
    for (std::string_view scope = key;; scope = parentPath(scope)) {
        if (const auto found = m_heads.find(scope); found != m_heads.end()) {
            return found->second;
        }
        if (scope.empty()) {
            return std::nullopt;
        }
    }
}

std::optional<HeadCounts> Architectures::headsAt(std::string_view key) const
{
    for (size_t side = 0; side < m_sides.size(); ++side) {
        if (m_sides[side] && !m_read[side]) {
            m_read[side].emplace(*m_sides[side]);
        }
        if (const auto counts = m_read[side] ? m_read[side]->headsAt(key) : std::nullopt) {
            return counts;
        }
    }
    return std::nullopt;
}

std::string moduleClassAt(const Checkpoint& checkpoint, std::string_view path)
{
    const Node* modules = metadataOf(checkpoint, "modules");
    const Node* module = modules ? modules->child(path) : nullptr;
    return module ? module->text : "";
}

} // namespace ckptscope
