#pragma once

#include "core/pickle/object.h"

namespace ckptscope {

/// A short Python-like spelling of a value, for keys and leaves. A string is itself, unquoted.
std::string pickleText(const pickle::Object& object);

/// For the numpy values that checkpoints keep beside their weights: a scalar's value, an array's type and shape.
std::optional<pickle::Object> simplifyNumpy(const pickle::Object& object);

} // namespace ckptscope
