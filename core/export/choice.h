#pragma once

#include "core/export/selection.h"

namespace ckptscope {

/// What an export would write, before any doubt is weighed. Throws an Error for whatever blocks it.
Selection chooseTensors(const Plan& plan, const ExportOptions& options);

/// Options with which the plan exports as it stands: kept keys come from the model if it has values, or are left out.
ExportOptions optionsAsItStands(const Plan& plan);

} // namespace ckptscope
