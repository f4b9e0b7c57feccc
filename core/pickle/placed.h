#pragma once

#include "core/io/byte_source.h"
#include "core/pickle/object.h"

#include <unordered_map>

namespace ckptscope::pickle {

/// A pickle that holds the weights' values itself. Long texts and bytes stay in the file, and their places are kept.
struct PlacedGraph {
    struct Place {
        int64_t offset = 0;
        int64_t length = 0;
        /// Protocol 2 writes each byte as a character in UTF-8.
        bool isText = false;
    };

    SourcePtr source;
    Graph graph{};
    std::unordered_map<const Object*, Place> places{};

    /// Of bytes, a string of Python 2, or joblib's stand-in for an array; otherwise null. Knowing the size saves a
    /// read.
    SourcePtr bytesOf(const Object& object, std::optional<int64_t> size = {}) const;
};

PlacedGraph readPlaced(SourcePtr source);

/// What joblib pickles in the place of an array, whose bytes then follow outside the pickle's opcodes.
bool isJoblibArray(const Object& object);

} // namespace ckptscope::pickle
