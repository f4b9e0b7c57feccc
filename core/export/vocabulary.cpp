#include "core/export/vocabulary.h"

#include "core/tensor/key_path.h"
#include "core/text/strings.h"

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

constexpr auto embeddingModules = std::to_array<std::string_view>(
    {"embed_tokens", "word_embeddings", "word_embedding", "shared", "wte", "tok_embeddings", "token_embedding",
     "tokens_embed", "embed_in", "embeddings", "embedding"});

constexpr auto headModules = std::to_array<std::string_view>(
    {"lm_head", "decoder", "predictions", "proj_out", "embed_out", "generator_lm_head", "output_projection",
     "vocab_projector", "lm_loss", "output_layer", "output", "head"});

bool liesIn(std::string_view key, std::span<const std::string_view> modules)
{
    return std::ranges::find(modules, lastSegment(parentPath(key))) != modules.end() && !liesInLayer(key);
}

} // namespace

bool liesInLayer(std::string_view key)
{
    return std::ranges::any_of(split(key, '.'),
                               [](std::string_view segment) { return parseNatural(segment).has_value(); });
}

bool isTokenEmbedding(std::string_view key, const Shape& shape)
{
    return shape.size() == 2 && lastSegment(key) == "weight" && liesIn(key, embeddingModules);
}

bool isNamedLikeHead(std::string_view key, const Shape& shape)
{
    return shape.size() == 2 && lastSegment(key) == "weight" && liesIn(key, headModules);
}

std::optional<size_t> tokenDimension(std::string_view key, const Shape& shape)
{
    if (lastSegment(key) == "final_logits_bias" && shape.size() == 2) {
        return 1;
    }
    const bool isHeadsBias = shape.size() == 1 && lastSegment(key) == "bias" && liesIn(key, headModules);
    return isTokenEmbedding(key, shape) || isNamedLikeHead(key, shape) || isHeadsBias ? std::optional<size_t>(0)
                                                                                      : std::nullopt;
}

} // namespace ckptscope
