#pragma once

#include "core/formats/open.h"

namespace ckptscope {

constexpr std::string_view loadReportFormat = "from a load error";
constexpr std::string_view loadReportFormatId = "load-error";

/// Whether it is known only from a pasted error. It may be null.
inline bool isFromError(const CheckpointPtr& model)
{
    return model && model->contents().formatId == loadReportFormatId;
}

/// Opens the model side: anything that openCheckpoint opens, or a text file with the error of loading `checkpoint`.
/// The model of an error is the checkpoint's keys, less the unexpected, plus the missing. `checkpoint` may be null.
CheckpointPtr openModel(const std::filesystem::path& path, const OpenOptions& options, const CheckpointPtr& checkpoint);

/// A model that came from an error, made again for another checkpoint. Any other model is returned as it is.
CheckpointPtr followCheckpoint(const CheckpointPtr& model, const CheckpointPtr& checkpoint);

/// Throws an Error if the text names no keys.
CheckpointPtr modelFromError(const SourcePtr& text, const CheckpointPtr& checkpoint);

} // namespace ckptscope
