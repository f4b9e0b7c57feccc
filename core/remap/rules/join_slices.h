#pragma once

#include <string_view>

namespace ckptscope::apply {

/// How many parts a tensor of this name usually fuses: 3 for q, k and v, 2 for gate and up, and otherwise 1.
int fusedPartsOf(std::string_view key);

} // namespace ckptscope::apply
