#include "core/io/file_source.h"

#include "core/io/planned_reads.h"

#include <algorithm>

namespace ckptscope {

void FileSource::expect(int64_t offset, int64_t length, ReadPlan& plan) const
{
    if (offset >= 0 && offset < size() && length > 0) {
        plan.add(*this, offset, std::min(length, size() - offset));
    }
}

void FileSource::readInBounds(int64_t offset, std::span<std::byte> out) const
{
    if (PlannedReads* planned = PlannedReads::ofThisThread()) {
        planned->read(*this, offset, out);
    } else {
        readUnplanned(offset, out);
    }
}

} // namespace ckptscope
