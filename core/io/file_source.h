#pragma once

#include "core/io/byte_source.h"

namespace ckptscope {

/// What it costs to ask a file's storage for bytes.
struct RequestCost {
    /// So many more bytes take as long as one more request.
    int64_t worthBytes = 0;
    /// A request gains nothing from being longer than this.
    int64_t longestBytes = 0;
    /// How many to keep in flight ahead of the work. With 0, the work's own threads are enough.
    unsigned ahead = 0;
};

/// A whole file, on a disk or far away. Its reads go through the thread's ReadPlan, if there is one.
class FileSource : public ByteSource {
public:
    virtual RequestCost cost() const = 0;
    /// Asks the storage for exactly these bytes.
    virtual void fetch(int64_t offset, std::span<std::byte> out) const = 0;
    /// For what no plan foresaw.
    virtual void readUnplanned(int64_t offset, std::span<std::byte> out) const { fetch(offset, out); }

    void expect(int64_t offset, int64_t length, ReadPlan& plan) const final;

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const final;
};

} // namespace ckptscope
