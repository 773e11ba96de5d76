#include "models/layers.h"

namespace boxwright {

ConvLayer conv_layer(const Scope& conv, const Scope& norm, const ConvShape& shape,
                     Activation activation, double scale) {
  const Scope in_norm = norm.as_norm();
  return {conv.weight({shape.outputs, shape.inputs / shape.groups, shape.size, shape.size}),
          in_norm.constant("weight", shape.outputs, scale, Role::offset),
          in_norm.constant("bias", shape.outputs, 0, Role::offset),
          in_norm.constant("running_mean", shape.outputs, 0, Role::statistic),
          in_norm.constant("running_var", shape.outputs, 1, Role::statistic),
          shape.stride,
          shape.size / 2,
          shape.groups,
          activation,
          in_norm.is_frozen("running_mean")};
}

ConvLayer conv_layer(const Scope& scope, const ConvShape& shape, Activation activation) {
  return conv_layer(scope / "conv", scope / "norm", shape, activation);
}

// Small weights leave the first outputs to the bias, and spare pretrained layers a rough start.
Linear::Linear(const Scope& scope, int64_t inputs, int64_t outputs, double bias)
    : weight_(scope.weight({outputs, inputs}, /*gain=*/0.1)),
      bias_(scope.constant("bias", outputs, bias, Role::offset)) {}

at::Tensor Linear::operator()(const at::Tensor& input) const {
  return at::linear(input.to(weight_.scalar_type()), weight_, bias_);
}

}  // namespace boxwright
