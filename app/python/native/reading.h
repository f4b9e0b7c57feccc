#pragma once

#include "core/export/export.h"
#include "core/values/slabs.h"

namespace ckptscope::python {

/// Fills the caller's memory. Each of the "reads" has the "index" of one of the job's tensors, a "dtype" and an
/// "address", and may have the "start" and "size" of a box. The reply has "warnings".
Json readInto(const ExportJob& job, const Json& request, const Work& work);

} // namespace ckptscope::python
