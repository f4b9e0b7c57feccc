#pragma once

#include "core/io/error.h"

#include <QString>

namespace ckptscope::gui {

/// A remedy with the control that takes it.
std::string withControls(Remedy remedy, const std::string& detail);
/// The file, the cause and the way out, as the window says them.
QString failureText(const std::exception& failure);

} // namespace ckptscope::gui
