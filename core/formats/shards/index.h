#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ckptscope {

/// The "weight_map" of an index, in its order.
struct ShardIndex {
    struct Entry {
        std::string key;
        /// An index into `files`.
        size_t file = 0;
    };

    std::vector<Entry> entries{};
    /// Each once.
    std::vector<std::string> files{};
};

/// Throws an Error if the text is not JSON with a "weight_map" of file names.
ShardIndex parseShardIndex(std::string_view text, const std::string& file);
/// Whether it is meant as an index, even if it is damaged. It reads no further than the start of the map.
bool hasWeightMap(std::string_view text);

} // namespace ckptscope
