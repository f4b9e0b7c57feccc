#pragma once

#include "app/gui/document/comparison.h"

namespace ckptscope::gui {

struct KeyFilter {
    /// Empty for all.
    StatusSet statuses{};
    /// Matches a key or its partner, so that pairs stay together.
    std::string text{};

    bool isActive() const { return !statuses.empty() || !text.empty(); }
    bool accepts(const Comparison& comparison, Side side, int keyRow) const;
};

} // namespace ckptscope::gui
