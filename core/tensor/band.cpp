#include "core/tensor/band.h"

#include "core/io/error.h"
#include "core/io/read_plan.h"
#include "core/io/stopping.h"
#include "core/tensor/strided_read.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace ckptscope {
namespace {

thread_local std::deque<Band>* bandsOfThread = nullptr;

double costForAnElement(const Recipe& tensor, const std::vector<Box>& boxes)
{
    ReadPlan plan;
    plan.beginStep(0);
    int64_t elements = 0;
    for (const Box& box : boxes) {
        tensor.expectBox(box, plan);
        elements += elementCount(box.size);
    }
    return static_cast<double>(plan.directCost()) / static_cast<double>(elements);
}

/// Only the recipe knows which way its elements lie, so each way to halve the box is tried.
Shape tileSizeFor(const Recipe& tensor, Box box)
{
    constexpr int64_t tileElements = int64_t{1} << 18;
    while (elementCount(box.size) > tileElements) {
        std::vector<std::tuple<double, int64_t, Shape>> halves;
        for (size_t dim = 0; dim < box.size.size(); ++dim) {
            if (Box half = box; half.size[dim] > 1) {
                half.size[dim] = std::midpoint(half.size[dim], int64_t{0});
                halves.emplace_back(costForAnElement(tensor, {half}), -box.size[dim], half.size);
            }
        }
        box.size = std::get<Shape>(std::ranges::min(halves));
    }
    return box.size;
}

std::vector<Box> cutUp(const Box& box, const Shape& size)
{
    std::vector<Box> parts{box};
    for (size_t dim = 0; dim < size.size(); ++dim) {
        for (Box part : std::exchange(parts, {})) {
            for (const int64_t end = box.start[dim] + box.size[dim]; part.start[dim] < end;
                 part.start[dim] += size[dim]) {
                part.size[dim] = std::min(size[dim], end - part.start[dim]);
                parts.push_back(part);
            }
        }
    }
    return parts;
}

std::vector<Box> tilesOf(const Recipe& tensor, int64_t first, int64_t count)
{
    std::vector<Box> tiles;
    for (const Box& box : boxesOfRange(tensor.shape(), first, count)) {
        std::ranges::move(cutUp(box, tileSizeFor(tensor, box)), std::back_inserter(tiles));
    }
    return tiles;
}

} // namespace

Band::Scope::Scope(std::deque<Band>& bands) : m_previous(std::exchange(bandsOfThread, &bands)) {}

Band::Scope::~Scope()
{
    bandsOfThread = m_previous;
}

Band::Band(const Recipe& tensor, int64_t first, int64_t count)
    : m_tensor(tensor), m_first(first), m_count(count), m_memory(count * sizeOf(tensor.dtype())), m_tiles([this] {
          return tilesOf(m_tensor, m_first, m_count);
      })
{
}

bool Band::serve(const Recipe& tensor, int64_t first, int64_t count, std::byte* out)
{
    if (!bandsOfThread) {
        return false;
    }
    const auto band = std::ranges::find_if(*bandsOfThread, [&](const Band& each) {
        return &each.m_tensor == &tensor && first >= each.m_first && first + count <= each.m_first + each.m_count;
    });
    if (band == bandsOfThread->end()) {
        return false;
    }
    band->helpToFill();
    const int64_t size = sizeOf(tensor.dtype());
    std::copy_n(band->m_memory.bytes().data() + (first - band->m_first) * size, count * size, out);
    return true;
}

bool Band::pays(const Recipe& tensor, int64_t bandLength, int64_t slabLength)
{
    try {
        return costForAnElement(tensor, tilesOf(tensor, 0, std::min(bandLength, tensor.count()))) <
               0.8 * costForAnElement(tensor, boxesOfRange(tensor.shape(), 0, std::min(slabLength, tensor.count())));
    } catch (const Error&) {
        return false; // reading it will say what is wrong
    }
}

void Band::read(const Box& tile) const
{
    throwIfStopped();
    const int64_t size = sizeOf(m_tensor.dtype());
    const Shape inStrides = contiguousStrides(tile.size);
    const Shape outStrides = contiguousStrides(m_tensor.shape());
    std::vector<CopyAxis> axes;
    for (size_t dim = 0; dim < inStrides.size(); ++dim) {
        axes.push_back({tile.size[dim], inStrides[dim] * size, outStrides[dim] * size});
    }
    const int64_t place = std::inner_product(outStrides.begin(), outStrides.end(), tile.start.begin(), -m_first);
    readInto(m_tensor, tile, std::move(axes), m_memory.bytes().data() + place * size);
}

void Band::helpToFill()
{
    const std::vector<Box>& all = m_tiles.get();
    std::unique_lock lock(m_mutex);
    while (m_tilesBegun < all.size() && !m_failure) {
        const Box& tile = all[m_tilesBegun++];
        lock.unlock();
        std::exception_ptr failure;
        try {
            read(tile);
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        m_failure = m_failure ? m_failure : failure;
        ++m_tilesEnded;
    }
    m_hasEnded.notify_all();
    m_hasEnded.wait(lock, [this] { return m_tilesEnded == m_tilesBegun; });
    if (m_failure) {
        std::rethrow_exception(m_failure);
    }
}

} // namespace ckptscope
