#pragma once

#include "core/tensor/shape.h"

#include <optional>
#include <string_view>

/// The tensors that have an entry for each token, by the names that transformers gives them.
namespace ckptscope {

/// Whether a segment of the key is a number.
bool liesInLayer(std::string_view key);

bool isTokenEmbedding(std::string_view key, const Shape& shape);
/// Whether it is named like the matrix that turns hidden states into scores for tokens. Some of these names, such as
/// "head", also serve other layers.
bool isNamedLikeHead(std::string_view key, const Shape& shape);

/// Which dimension counts the tokens, in an embedding, a head or a head's bias.
std::optional<size_t> tokenDimension(std::string_view key, const Shape& shape);

} // namespace ckptscope
