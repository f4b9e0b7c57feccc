#pragma once

#include "core/io/lazy.h"
#include "core/io/platform/memory.h"
#include "core/tensor/recipe.h"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace ckptscope {

/// A long range of a transposed tensor's elements, held in memory. Any range needs a read from every stored row, so one
/// that all threads share takes far fewer reads than a slab for each. Those who first need it fill it together.
class Band {
public:
    /// While it lives, this thread's slabs come out of these bands, where they can.
    class Scope {
    public:
        explicit Scope(std::deque<Band>& bands);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        std::deque<Band>* m_previous;
    };

    Band(const Recipe& tensor, int64_t first, int64_t count);

    /// Whether bands of the first length are clearly cheaper to read than slabs of the second. After some reshapes,
    /// only whole rows can be read well, and the small tiles that fill a band have few of those.
    static bool pays(const Recipe& tensor, int64_t bandLength, int64_t slabLength);

    /// False if none of this thread's bands holds that slab.
    static bool serve(const Recipe& tensor, int64_t first, int64_t count, std::byte* out);

private:
    void read(const Box& tile) const;
    void helpToFill();

    const Recipe& m_tensor;
    int64_t m_first;
    int64_t m_count;
    Pages m_memory;
    Lazy<std::vector<Box>> m_tiles;

    std::mutex m_mutex;
    std::condition_variable m_hasEnded;
    size_t m_tilesBegun = 0;
    size_t m_tilesEnded = 0;
    std::exception_ptr m_failure;
};

} // namespace ckptscope
