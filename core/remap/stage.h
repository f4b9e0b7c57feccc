#pragma once

#include "core/tensor/operation.h"

namespace ckptscope {

struct Stage;
using StagePtr = std::shared_ptr<const Stage>;

/// A tensor as one rule left it, and what the rule made it from.
struct Stage {
    enum class Kind : uint8_t {
        Rule,
        // Where a chain starts.
        Checkpoint,
        Adapter,
        Model,
    };

    Kind kind = Kind::Checkpoint;
    std::string key{};
    Tensor tensor{};
    size_t rule = 0;
    /// Null where the rule only gave a name.
    std::shared_ptr<const Operation> operation{};
    std::vector<StagePtr> inputs{};
    /// Set where it stands for all the map rules from this one to `rule`. A stage for each would take most of a plan's
    /// memory, and running them again gives the names in between.
    std::optional<size_t> firstMap{};
    /// How many stages its longest chain has before it.
    int depth = 0;
};

} // namespace ckptscope
