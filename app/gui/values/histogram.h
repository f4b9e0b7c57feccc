#pragma once

#include "app/gui/common/bar_plot.h"

namespace ckptscope::gui {

class Surveyor;
/// A plot of the surveyor's histogram, which follows it.
BarPlot* histogramOf(const Surveyor* surveyor);

} // namespace ckptscope::gui
