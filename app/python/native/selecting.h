#pragma once

#include "core/export/export.h"

namespace ckptscope::python {

/// Opens a checkpoint and applies the rules, and leaves in `job` the tensors that can then be read. Its first input is
/// the checkpoint. The request's "purpose" is that of the caller: "open", "load" or "load_into".
Json select(const Json& request, ExportJob& job);

} // namespace ckptscope::python
