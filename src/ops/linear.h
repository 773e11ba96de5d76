#pragma once

#include <ATen/ATen.h>

#include "ops/activation.h"

namespace boxwright::ops {

// From [..., inputs] to [..., outputs], in the input's precision. The weight is [outputs, inputs].
at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  Activation activation);

namespace reference {
inline at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                         Activation activation) {
  const at::ScalarType type = input.scalar_type();
  return activate(at::linear(input, weight.to(type), bias.to(type)), activation);
}
}  // namespace reference
namespace cpu {
at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  Activation activation);
}

}  // namespace boxwright::ops
