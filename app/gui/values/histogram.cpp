#include "app/gui/values/histogram.h"

#include "app/gui/common/text.h"
#include "app/gui/values/surveyor.h"
#include "core/values/numbers.h"

namespace ckptscope::gui {

BarPlot* histogramOf(const Surveyor* surveyor)
{
    auto* plot = new BarPlot(BarPlot::tr("Histogram"));
    QObject::connect(surveyor, &Surveyor::changed, plot, [surveyor, plot] {
        const Statistics& statistics = surveyor->survey().statistics;
        const Histogram& histogram = statistics.histogram();
        // A few hundred values in a hundred bins would show only noise.
        const auto wanted = static_cast<int64_t>(std::sqrt(statistics.finite())) + 8;
        const int64_t merged = histogram.bins() / wanted + 1;
        std::vector<BarPlot::Bar> bars;
        for (int64_t first = 0; first < histogram.bins(); first += merged) {
            const auto counts = std::span(histogram.counts).subspan(first, std::min(merged, histogram.bins() - first));
            const int64_t count = std::accumulate(counts.begin(), counts.end(), int64_t{0});
            bars.push_back({static_cast<double>(count), BarPlot::tr("%1 … %2: %3")
                                                            .arg(shown(numberText(histogram.edge(first))),
                                                                 shown(numberText(histogram.edge(first + merged))))
                                                            .arg(count)});
        }
        const auto end = [&bars](double value) { return bars.empty() ? QString() : shown(numberText(value)); };
        plot->setBars(bars, end(statistics.least()), end(statistics.most()));
    });
    return plot;
}

} // namespace ckptscope::gui
