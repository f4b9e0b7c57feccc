#pragma once

#include "app/gui/document/marks.h"

namespace ckptscope::gui {

struct KeyFilter {
    /// A key passes with any of these statuses or marks. With neither, all do.
    StatusSet statuses{};
    RowMarks wanted{};
    /// Matches a key or its partner, so that pairs stay together.
    std::string text{};
    /// Never null. They fit the comparison, or are empty.
    MarksPtr marks = std::make_shared<Marks>();
    /// Which keys of a side pass whatever the filter says, so that there is something to point at.
    enum class Spared : uint8_t { None, Unpaired, All };
    PerSide<Spared> spared{};
    /// Leaves only the checkpoint's keys that feed nothing, and that no suggestion pairs.
    bool onlyUnused = false;
    /// For each row, whether it or a partner has the text.
    std::shared_ptr<const PerSide<std::vector<char>>> mentions{};

    bool isActive() const { return !statuses.empty() || wanted.marks.any() || !text.empty(); }
    /// Only of a filter that prepared() has made for this comparison.
    bool accepts(const Comparison& comparison, Side side, int keyRow) const;
    /// Searches for the text, and spares up to `most` of a side on which nothing is left that the other's unpaired
    /// keys could be mapped to.
    KeyFilter prepared(const Comparison& comparison, Spared most) const;
    /// Whether the user has asked for the same.
    bool asksTheSame(const KeyFilter& other) const
    {
        return statuses == other.statuses && wanted == other.wanted && text == other.text;
    }
};

} // namespace ckptscope::gui
