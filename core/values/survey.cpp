#include "core/values/survey.h"

#include "core/io/error.h"
#include "core/values/numbers.h"

#include <mutex>

namespace ckptscope {

Survey surveyOf(const Tensor& tensor, const SurveyOptions& options, const Work& work)
{
    const Tensor real = asReal(tensor);
    const Extent matrix = matrixOf(real->shape());
    const Region region = options.region.value_or(Region{{}, matrix});
    const int64_t total = region.size.rows * region.size.columns;
    // Whole rows follow one another in the tensor; parts of rows do not.
    const int64_t runLength = region.size.columns == matrix.columns ? total : region.size.columns;

    Survey survey{.heatmap = Heatmap(matrix, region, options.mostCells), .share = total == 0 ? 1.0 : 0.0};
    std::vector<Numbers> readers(work.threads);
    std::mutex mutex;
    int64_t done = 0;
    const Slicing slicing = total == real->count() ? slicingOf({real.get()}, work.threads)
                                                   : Slicing{total, slabLengthOf(*real, work.threads)};
    forEachSlab({slicing}, work, [&](const Slab& slab, unsigned thread) {
        Numbers& numbers = readers[thread];
        Statistics statistics;
        for (int64_t at = slab.first, end = at + slab.count; at < end && !work.stop.stop_requested();
             at += numbers.count()) {
            const int64_t first =
                (region.start.rows + at / runLength) * matrix.columns + region.start.columns + at % runLength;
            numbers.read(*real, first, std::min(runLength - at % runLength, end - at));
            for (int64_t offset = 0; offset < numbers.count(); offset += Numbers::blockSize) {
                const std::span<double> values = numbers.block(offset);
                {
                    const std::scoped_lock lock(mutex);
                    survey.heatmap.add(first + offset, values);
                }
                if (options.withStatistics) {
                    statistics.add(values);
                }
            }
        }
        if (work.stop.stop_requested()) {
            throw Cancelled();
        }
        const std::scoped_lock lock(mutex);
        survey.statistics.add(statistics);
        done += slab.count;
        survey.share = static_cast<double>(done) / static_cast<double>(total);
        if (options.partial) {
            options.partial(survey);
        }
    });
    return survey;
}

} // namespace ckptscope
