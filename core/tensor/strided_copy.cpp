#include "core/tensor/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

namespace ckptscope {
namespace {

constexpr int64_t tileRuns = 1024;
constexpr int64_t mostLanes = 8;

template <typename Element>
struct Row {
    using Vector [[gnu::vector_size(16)]] = Element;
    static constexpr int64_t lanes = sizeof(Vector) / sizeof(Element);
    Vector values;
};

/// Takes lanes of both in turn, from the lane `First` on.
template <size_t First, typename Vector, size_t... Lane>
Vector interleaved(Vector one, Vector other, std::index_sequence<Lane...> /*lanes*/)
{
    return __builtin_shufflevector(one, other, (First + Lane / 2 + Lane % 2 * sizeof...(Lane))...);
}

/// A square whose side is one vector.
template <typename Element>
void transposeSquare(const std::byte* in, int64_t inStep, std::byte* out, int64_t outStep)
{
    constexpr int64_t lanes = Row<Element>::lanes;
    std::array<Row<Element>, lanes> rows{};
    for (int64_t row = 0; row < lanes; ++row) {
        std::memcpy(&rows[row], in + row * inStep, sizeof rows[row]);
    }
    for (int64_t spread = 1; spread < lanes; spread *= 2) {
        const auto before = rows;
        for (int64_t row = 0; row < lanes / 2; ++row) {
            const auto one = before[row].values;
            const auto other = before[row + lanes / 2].values;
            rows[2 * row].values = interleaved<0>(one, other, std::make_index_sequence<lanes>());
            rows[2 * row + 1].values = interleaved<lanes / 2>(one, other, std::make_index_sequence<lanes>());
        }
    }
    for (int64_t row = 0; row < lanes; ++row) {
        std::memcpy(out + row * outStep, &rows[row], sizeof rows[row]);
    }
}

/// False unless the two axes are a transposition in whole squares.
template <typename Element>
bool transposeTile(CopyAxis outer, CopyAxis inner, const std::byte* in, std::byte* out)
{
    constexpr int64_t lanes = Row<Element>::lanes;
    constexpr int64_t size = sizeof(Element);
    if (outer.inStep != size || inner.outStep != size || outer.size % lanes != 0 || inner.size % lanes != 0) {
        return false;
    }
    for (int64_t row = 0; row < outer.size; row += lanes) {
        for (int64_t column = 0; column < inner.size; column += lanes) {
            transposeSquare<Element>(in + row * size + column * inner.inStep, inner.inStep,
                                     out + row * outer.outStep + column * size, outer.outStep);
        }
    }
    return true;
}

template <typename Bytes>
void copyTile(std::span<const CopyAxis> axes, Bytes runBytes, const std::byte* in, std::byte* out)
{
    if (axes.size() == 2 && ((runBytes == 2 && transposeTile<uint16_t>(axes[0], axes[1], in, out)) ||
                             (runBytes == 4 && transposeTile<uint32_t>(axes[0], axes[1], in, out)))) {
        return;
    }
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
    const int64_t half = size > 2 * mostLanes ? size / 2 / mostLanes * mostLanes : size / 2;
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
