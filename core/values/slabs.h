#pragma once

#include "core/io/parallel.h"

#include <cstdint>
#include <stop_token>
#include <vector>

namespace ckptscope {

class ByteSource;
class Recipe;

/// How long work on values runs.
struct Work {
    unsigned threads = defaultThreadCount();
    /// On a stop, the work throws Cancelled.
    std::stop_token stop{};
    /// The share that is done, from 0 to 1. Called from the working threads, one at a time.
    std::function<void(double)> progress{};

    /// For a stage that makes up the shares from `from` to `to` of this work.
    Work stage(double from, double to) const;
    /// Throws Cancelled on a stop.
    void report(double share) const;
};

/// The elements of one item, and how many of them make a slab.
struct Slicing {
    int64_t count = 0;
    int64_t slabLength = 1;
    /// The tensors of which each slab is read, so that the reads can be planned.
    std::vector<const Recipe*> tensors{};
    /// Or else the bytes.
    const ByteSource* bytes = nullptr;
    /// Where the elements start, if they are only a part of the item.
    int64_t first = 0;
    /// If not 0, so many elements of each transposed tensor are read at once, and its slabs come out of those.
    int64_t bandLength = 0;
};

/// For tensors of one shape that are read side by side.
Slicing slicingOf(std::vector<const Recipe*> tensors, unsigned threads);

/// A range of the elements of one of several items.
struct Slab {
    size_t item = 0;
    int64_t first = 0;
    int64_t count = 0;
};

/// Visits every slab of these items, starting them in order. `visit` also gets the number of its thread.
void forEachSlab(const std::vector<Slicing>& items, const Work& work,
                 const std::function<void(const Slab&, unsigned)>& visit);

} // namespace ckptscope
