#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ckptscope {

/// Keys that differ only in their layer numbers, under one name such as "layers.{0-31}.mlp.weight".
struct Fold {
    std::string name;
    /// Only keys with equal tags are folded together.
    std::string tag;
    std::vector<size_t> members;
};

/// Merges folds of one key each. A name stands for exactly its members: no gap is papered over.
std::vector<Fold> foldKeys(std::vector<Fold> keys);

/// Only the names of the folds, for keys that have no tags.
std::vector<std::string> foldedNames(const std::vector<std::string>& keys);

/// "{0-3,7}", or the bare number if there is one.
std::string numberSetText(std::vector<int64_t> numbers);

} // namespace ckptscope
