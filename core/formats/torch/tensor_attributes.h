#pragma once

#include "core/pickle/object.h"
#include "core/tensor/recipe.h"

namespace ckptscope {

/// `data` as a class pickled it with these attributes. It is unreadable where they show that the data are only codes,
/// as with bitsandbytes' parameters. `maker` is the class, or the function that stands for all parameters.
Tensor unlessEncoded(const Tensor& data, const pickle::Object& maker, const pickle::Object& attributes);

} // namespace ckptscope
