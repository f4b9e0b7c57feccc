#pragma once

#include "core/suggest/pairing/pairing.h"

#include <algorithm>

namespace ckptscope::suggest {

/// A key without all that wrappers and spellings add to it.
struct BareKey {
    std::string key;
    std::vector<std::string> wrappers;
    /// The end of the key as it was written, if that is not the usual spelling.
    std::string spelling;
    bool hasPeft = false;
    /// The frozen original of a module that PEFT trains a copy of.
    bool isOriginal = false;
};

BareKey bareKeyOf(const std::string& key);

/// The free keys of one side by their bare names.
using BareKeys = std::map<std::string, std::vector<std::pair<size_t, BareKey>>, std::less<>>;

template <typename Keyed>
BareKeys bareKeysOf(const std::vector<size_t>& indices, const std::vector<Keyed>& keyed)
{
    BareKeys keys;
    for (const size_t index : indices) {
        BareKey bare = bareKeyOf(keyed[index].key);
        keys[bare.key].emplace_back(index, std::move(bare));
    }
    // A module that PEFT trains whole is there twice, and the trained copy comes first.
    for (auto& [key, twins] : keys) {
        std::ranges::stable_sort(twins, {}, [](const auto& twin) { return twin.second.isOriginal; });
    }
    return keys;
}

/// Links the keys of one bare name. Does nothing if it is not clear which of several is meant.
void linkTwins(Pairing& pairing, const BareKeys::mapped_type& items, const BareKeys::mapped_type& targets,
               const std::optional<Explanation>& reason);

} // namespace ckptscope::suggest
