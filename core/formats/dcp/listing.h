#pragma once

#include "core/formats/dcp/data_file.h"
#include "core/tensor/dtype.h"

#include <optional>

namespace ckptscope::dcp {

/// What one index file says. The pickle is freed once this is copied from it, and only then are the pieces made.
struct Listing {
    /// A chunk or a value in a data file.
    struct Item {
        /// Into `names` and `files`.
        uint32_t name = 0;
        uint32_t file = 0;
        Place place;
    };

    struct Chunk {
        Shape start;
        Shape size;
        size_t item = 0;
    };

    struct Described {
        std::string name;
        /// The keys that led to it before flattening.
        std::vector<std::string> path;
        bool isValue = false;
        /// Of a value, if it is stored.
        std::optional<size_t> item{};
        /// Why it cannot be a tensor, if its class is unknown.
        std::string flaw{};
        DType dtype = DType::Unknown;
        Shape shape{};
        /// Those that are stored and not empty.
        std::vector<Chunk> chunks{};
    };

    std::vector<std::string> names;
    std::vector<std::string> files;
    std::vector<Item> items;
    std::vector<Described> entries;
};

/// What all the indexes of a checkpoint have used of the limits. A few bytes of pickle can refer to a long list again.
struct IndexUsage {
    int64_t items = 0;
    int64_t chunks = 0;
    int64_t bytes = 0;
};

Listing readListing(const ByteSource& index, IndexUsage& usage);

} // namespace ckptscope::dcp
