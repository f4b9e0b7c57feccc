#pragma once

#include "core/suggest/questions/fusion.h"

namespace ckptscope::suggest {

/// A cut or a join that the rules make.
struct Seam {
    std::vector<size_t> targets{};
    std::string_view wholeName{};
    /// In the order in which the rule has them.
    std::vector<std::string_view> partNames{};
    /// Unset if the tensors have changed since, or some part does not load.
    std::optional<Fusion> fusion{};
    bool isCut = false;
};

/// The last one on the way to each matched key.
std::vector<Seam> seamsOf(const MatchedKeys& keys);

/// The places of the parts in the order that the whole's name gives. One that it does not name stays where it is.
std::vector<size_t> namedOrderOf(const Seam& seam);

} // namespace ckptscope::suggest
