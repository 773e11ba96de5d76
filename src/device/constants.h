#pragma once

#include <ATen/ATen.h>

namespace boxwright {

// Values that depend only on a network and its input's size, as a tensor of this type and device.
// A GPU gets them once and keeps them: a copy would make a step wait, and no graph could hold it.
at::Tensor constant(const at::Tensor& values, const at::TensorOptions& options);

}  // namespace boxwright
