#pragma once

#include <ATen/ATen.h>

#include "ops/activation.h"

namespace boxwright::ops {

// The activation of a weighted sum of maps of one shape. There is a weight for each map.
at::Tensor fuse(const at::Tensor& weights, at::TensorList maps, Activation activation);

namespace reference {
at::Tensor fuse(const at::Tensor& weights, at::TensorList maps, Activation activation);
}

namespace cpu {
at::Tensor fuse(const at::Tensor& weights, at::TensorList maps, Activation activation);
}

}  // namespace boxwright::ops
