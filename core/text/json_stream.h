#pragma once

#include "core/text/json.h"

#include <functional>

namespace ckptscope {

/// An array with so many items that each is made only when it is written.
struct LongList {
    size_t size = 0;
    std::function<Json(size_t)> at{};

    /// What stands for it in the document.
    static Json mark() { return Json::binary({}); }
};

/// As formatJson, but it hands the text over in parts, and writes the list in the place of its mark.
void streamJson(const Json& value, int depth, const LongList& list, const std::function<void(std::string_view)>& take);

} // namespace ckptscope
