#pragma once

#include "app/gui/document/document.h"

namespace ckptscope::gui {

/// Opens the built-in checkpoint and model, which resources/example/make_example.py writes.
void openExample(Document& document);

} // namespace ckptscope::gui
