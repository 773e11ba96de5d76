#include "ops/activation.h"

#include <ATen/ATen.h>

namespace boxwright::ops {

at::Tensor activate(const at::Tensor& values, Activation activation) {
  switch (activation) {
    case Activation::relu:
      return at::relu(values);
    case Activation::relu6:
      return at::hardtanh(values, 0, 6);
    case Activation::leaky_relu:
      return at::leaky_relu(values, 0.01);
    case Activation::hard_swish:
      return at::hardswish(values);
    case Activation::silu:
      return at::silu(values);
    case Activation::none:
      break;
  }
  return values;
}

}  // namespace boxwright::ops
