#pragma once

#include "core/export/verdict/verdict.h"

#include <QString>

namespace ckptscope::gui {

/// A few words for the top of a card.
QString titleOf(const Finding& finding);
QString titleOf(const Doubt& doubt);
/// "blocks.{0-11}.* → layers.{0-11}.*".
QString keysOf(const Finding& finding);

/// What a click on its button does: "Strip prefix", "Map 320 keys".
QString buttonText(const Finding& finding, const Fix& fix);
/// Its rules and what they do, for a tooltip.
QString fixText(const Fix& fix);

} // namespace ckptscope::gui
