#pragma once

#include "core/tensor/checkpoint.h"

#include <array>

namespace ckptscope {

struct HeadCounts {
    int64_t heads = 0;
    int64_t keyValueHeads = 0;
    int64_t headSize = 0;
    /// Only a part of each head rotates.
    bool isPartlyRotary = false;
};

/// What a spec's metadata, or the config beside a checkpoint, says about the model. Anything may be unknown.
class Architecture {
public:
    explicit Architecture(const Checkpoint& checkpoint);

    /// Of the attention that a key belongs to.
    std::optional<HeadCounts> headsAt(std::string_view key) const;
    /// The rows and columns that share a float8 scale; empty if the config does not say.
    const Shape& float8Block() const { return m_float8Block; }

private:
    /// By the path of the module; the whole model is "".
    std::map<std::string, HeadCounts, std::less<>> m_heads;
    Shape m_float8Block;
};

/// Of a model and then of its checkpoint, worked out on first use. Either may be null.
class Architectures {
public:
    Architectures(const Checkpoint* model, const Checkpoint* checkpoint) : m_sides{model, checkpoint} {}

    std::optional<HeadCounts> headsAt(std::string_view key) const;

private:
    std::array<const Checkpoint*, 2> m_sides;
    mutable std::array<std::optional<Architecture>, 2> m_read;
};

/// The class of the module at this path, where a spec from Python gives it; else empty.
std::string moduleClassAt(const Checkpoint& checkpoint, std::string_view path);

} // namespace ckptscope
