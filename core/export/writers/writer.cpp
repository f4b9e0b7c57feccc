#include "core/export/writers/writer.h"

#include <algorithm>

namespace ckptscope {

// Each is in the file that lays its format out.
// NOLINTBEGIN(readability-redundant-declaration): a unity build may have seen them
OutputWriter safetensorsWriter();
OutputWriter torchWriter();
OutputWriter folderWriter();
OutputWriter dcpWriter();
// NOLINTEND(readability-redundant-declaration)

const std::vector<OutputWriter>& outputWriters()
{
    static const std::vector<OutputWriter> table{safetensorsWriter(), torchWriter(), folderWriter(), dcpWriter()};
    return table;
}

const OutputWriter& writerOf(OutputFormat format)
{
    return *std::ranges::find(outputWriters(), format, &OutputWriter::format);
}

} // namespace ckptscope
