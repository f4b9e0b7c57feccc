#pragma once

#include "app/gui/document/picked.h"

namespace ckptscope::gui {

/// The real rows that are meant when the user points from shown rows of one tree to shown rows of the other. A row in
/// a fold stands for many, and the layers at the two ends must agree where they can: otherwise a drag from layers
/// {0-11} to layers {1-11} would map layer 0 onto layer 1.
PerSide<std::vector<int>> endsBehind(const PerSide<std::vector<Picked>>& picks);

/// All the layers of one shown row on each side. Empty unless both are folded.
PerSide<std::vector<Pointee>> layersBehind(const PerSide<Picked>& picks);

} // namespace ckptscope::gui
