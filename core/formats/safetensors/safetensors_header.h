#pragma once

#include "core/tensor/shape.h"
#include "core/text/json.h"

#include <array>

namespace ckptscope {

/// A safetensors header as it is written, before it is held against the data.
struct SafetensorsHeader {
    struct Entry {
        std::string key{};
        std::string dtype{};
        Shape shape{};
        std::array<int64_t, 2> range{};
    };

    std::vector<Entry> entries{};
    Json metadata{};
};

SafetensorsHeader parseSafetensorsHeader(std::string_view text, const std::string& file);

/// Unset unless it is an array of numbers that are 0 or more.
std::optional<Shape> naturalsIn(const Json& array);

} // namespace ckptscope
