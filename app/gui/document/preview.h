#pragma once

#include "app/gui/document/comparison.h"

namespace ckptscope::gui {

/// What other rules would do to a key, or at worst to the keys in a scope.
enum class Outlook : uint8_t { Same, Changes, Loads, Excluded, Breaks };

/// Rules that are only being pointed at. It is drawn over the comparison, and never takes its place.
struct Preview {
    ComparisonPtr comparison{};
    Effect effect{};
    PerSide<std::vector<Outlook>> rows{};
};
using PreviewPtr = std::shared_ptr<const Preview>;

/// The comparison has both sides.
PreviewPtr previewOf(const ComparisonPtr& comparison, const Rules& rules);

} // namespace ckptscope::gui
