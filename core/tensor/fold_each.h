#pragma once

#include "core/tensor/fold.h"

#include <functional>
#include <string_view>

namespace ckptscope {

/// As foldKeys. It asks for one key at a time, so that very many are never all in memory.
std::vector<Fold> foldEach(size_t count, const std::function<Fold(size_t)>& keyAt);
/// As foldedNames, for keys that are held elsewhere.
std::vector<std::string> foldedNamesOf(const std::vector<std::string_view>& keys);

} // namespace ckptscope
