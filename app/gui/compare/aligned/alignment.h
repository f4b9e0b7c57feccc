#pragma once

#include "app/gui/compare/key_view.h"

namespace ckptscope::gui {

struct AlignedLine {
    enum class Kind : uint8_t {
        /// The root, or a row of the model with what feeds it.
        Model,
        /// A further source of the key above, and the line that counts those that are not listed.
        Part,
        More,
        /// Above the checkpoint's keys that feed nothing, and one of those.
        Heading,
        Unused,
    };

    Kind kind = Kind::Model;
    /// The row that it is about, in the tree of side().
    int owner = KeyTree::none;
    /// What each column shows; either may be none.
    PerSide<int> rows{KeyTree::none, KeyTree::none};
    /// The checkpoint's scope on the line above, from which this one's is named.
    int sourceBase = KeyTree::top;
    int depth = 0;
    /// Which of a key's sources, and how many it has.
    int part = 0;
    int parts = 0;
    bool isProposed = false;

    Side side() const { return kind >= Kind::Heading ? Side::Checkpoint : Side::Model; }
    /// Whether both stand for the same, before and after a change.
    bool isLike(const AlignedLine& other) const
    {
        return side() == other.side() && owner == other.owner && part == other.part;
    }
};

/// The model's rows in their order, each beside what feeds it, and then what is left of the checkpoint. It knows which
/// scopes are open, and lists only the lines that can be seen.
class Alignment {
public:
    /// The slow part of setShown, for another thread to do. Both sides must still have the same trees.
    std::function<PerSide<RowLayout>()> layingOut(const Shown& shown) const;
    void setShown(const Shown& shown, std::optional<PerSide<RowLayout>> layouts = {});

    const Shown& shown() const { return m_shown; }
    const Comparison& comparison() const { return *m_shown.comparison; }
    const std::vector<AlignedLine>& lines() const { return m_lines; }
    /// That of the checkpoint has only its unused keys.
    const RowLayout& layout(Side side) const { return m_sections[side].layout; }

    bool canOpen(const AlignedLine& line) const;
    bool isOpen(const AlignedLine& line) const { return canOpen(line) && m_sections[line.side()].open[line.owner]; }
    void setOpen(const AlignedLine& line, bool isOpen);
    /// Shows the layers at or above a line one by one, or folds them again.
    void toggleFold(const AlignedLine& line);

    /// The line that would show a row, or its partner. Unset if it is filtered out.
    std::optional<AlignedLine> lineFor(Side side, int row) const;
    /// Opens the scopes above it.
    void reveal(const AlignedLine& line);
    /// Of a line like it, or of the closed scope that hides it; -1 if there is none.
    int indexOf(const AlignedLine& line) const;

    /// What a column of a line says, and what it stands for.
    std::string label(const AlignedLine& line, Side side) const;
    Picked pick(const AlignedLine& line, Side side) const;

private:
    struct Section {
        RowLayout layout{};
        std::set<int> unfolded{};
        std::vector<bool> open{};
        /// What was open before the filter came on.
        std::vector<bool> openUnfiltered{};
    };

    void setLayouts(PerSide<RowLayout> layouts);
    void openFirstScopes();
    void listLines();
    void addModelRow(int row, int sourceBase, int depth);
    void addUnusedRow(int row, int depth);
    /// The checkpoint's rows that feed a row of the model, or that a suggestion would feed it from.
    std::pair<std::vector<int>, bool> sourcesOf(int modelRow) const;
    /// The sources of just the keys that a filter has left at or below a row of the model.
    void addShownSources(int modelRow, Picked& picked) const;
    /// Whether some of them have this source, and none has another.
    bool haveOnlySource(std::span<const int> modelRows, const std::vector<int>& source) const;
    /// For a closed module whose keys are all joined alike, the modules that their parts lie in; else empty.
    std::vector<int> partsOf(int modelRow) const;
    /// One for each of those rows; empty if some have none.
    std::vector<int> sourcesOfAll(const std::vector<int>& modelRows, int part) const;

    Shown m_shown;
    PerSide<Section> m_sections;
    std::vector<AlignedLine> m_lines;
};

} // namespace ckptscope::gui
