#pragma once

#include "core/tensor/fold.h"

#include <functional>

namespace ckptscope {

/// As foldKeys. It asks for one key at a time, so that very many are never all in memory.
std::vector<Fold> foldEach(size_t count, const std::function<Fold(size_t)>& keyAt);

} // namespace ckptscope
