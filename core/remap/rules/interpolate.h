#pragma once

#include <cstdint>
#include <optional>

namespace ckptscope {

/// How many class and register tokens leave a square grid on both sides.
std::optional<int64_t> prefixBeforeGrid(int64_t from, int64_t to);

} // namespace ckptscope
