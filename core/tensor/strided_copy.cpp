#include "core/tensor/strided_copy.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace ckptscope {
namespace {

constexpr int64_t tileRuns = 1024;

template <typename Bytes>
void copyTile(std::span<const CopyAxis> axes, Bytes runBytes, const std::byte* in, std::byte* out)
{
    const auto [size, inStep, outStep] = axes.front();
    if (axes.size() == 1) {
        for (int64_t i = 0; i < size; ++i) {
            std::memcpy(out + i * outStep, in + i * inStep, runBytes);
        }
        return;
    }
    for (int64_t i = 0; i < size; ++i) {
        copyTile(axes.subspan(1), runBytes, in + i * inStep, out + i * outStep);
    }
}

template <typename Bytes>
void copyHalves(std::span<CopyAxis> axes, Bytes runBytes, const std::byte* in, std::byte* out)
{
    int64_t runs = 1;
    for (const CopyAxis& axis : axes) {
        runs *= axis.size;
    }
    if (runs <= tileRuns || axes.size() == 1) {
        copyTile(axes, runBytes, in, out);
        return;
    }
    CopyAxis& longest = *std::ranges::max_element(axes, {}, &CopyAxis::size);
    const int64_t size = longest.size;
    const int64_t half = size / 2;
    longest.size = half;
    copyHalves(axes, runBytes, in, out);
    longest.size = size - half;
    copyHalves(axes, runBytes, in + half * longest.inStep, out + half * longest.outStep);
    longest.size = size;
}

} // namespace

void copyStrided(std::vector<CopyAxis> axes, int64_t runBytes, const std::byte* in, std::byte* out)
{
    std::erase_if(axes, [](const CopyAxis& axis) { return axis.size == 1; });
    std::ranges::sort(axes, std::greater(), &CopyAxis::outStep);
    while (!axes.empty() && axes.back().inStep == runBytes && axes.back().outStep == runBytes) {
        runBytes *= axes.back().size;
        axes.pop_back();
    }
    if (axes.empty()) {
        std::memcpy(out, in, runBytes);
    } else if (runBytes == 2) { // a constant size turns memcpy into one move
        copyHalves(axes, std::integral_constant<size_t, 2>(), in, out);
    } else if (runBytes == 4) {
        copyHalves(axes, std::integral_constant<size_t, 4>(), in, out);
    } else {
        copyHalves(axes, runBytes, in, out);
    }
}

} // namespace ckptscope
