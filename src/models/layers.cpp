#include "models/layers.h"

namespace boxwright {

ConvLayer plain_conv(const Scope& scope, const ConvShape& shape, std::optional<double> bias,
                     double gain) {
  ConvLayer layer{scope.weight({shape.outputs, shape.inputs / shape.groups, shape.size,
                                shape.width > 0 ? shape.width : shape.size},
                               gain)};
  if (bias) layer.bias = scope.constant("bias", shape.outputs, *bias, Role::offset);
  layer.stride = shape.stride;
  layer.padding = scope.style.padding;
  layer.groups = shape.groups;
  return layer;
}

ConvLayer with_norm(ConvLayer layer, const Scope& norm, int64_t channels, Activation activation,
                    double scale) {
  const Scope in_norm = norm.as_norm();
  layer.scale = in_norm.constant("weight", channels, scale, Role::offset);
  layer.bias = in_norm.constant("bias", channels, 0, Role::offset);
  layer.mean = in_norm.constant("running_mean", channels, 0, Role::statistic);
  layer.variance = in_norm.constant("running_var", channels, 1, Role::statistic);
  layer.activation =
      activation == Activation::none ? activation : norm.style.activation.value_or(activation);
  layer.has_frozen_statistics = in_norm.is_frozen("running_mean");
  layer.epsilon = norm.style.norm_epsilon;
  layer.momentum = norm.style.norm_momentum;
  return layer;
}

ConvLayer conv_layer(const Scope& conv, const Scope& norm, const ConvShape& shape,
                     Activation activation, double scale) {
  return with_norm(plain_conv(conv, shape), norm, shape.outputs, activation, scale);
}

ConvLayer conv_layer(const Scope& scope, const ConvShape& shape, Activation activation) {
  return conv_layer(scope / "conv", scope / "norm", shape, activation);
}

ConvLayer biased_conv(const Scope& scope, const ConvShape& shape, Activation activation) {
  ConvLayer layer = plain_conv(scope, shape, 0, activation == Activation::none ? kEvenGain : 2);
  layer.activation = activation;
  return layer;
}

void BlockOptions::describe(Schema& schema, const Field* count) {
  for (Field* field :
       {&schema.field("separable", separable,
                      "Whether a 3 x 3 layer is a depthwise and a 1 x 1 one"),
        &schema.field("norm", norm, "Whether its layers have batch normalisation, or else a bias"),
        &schema.choice("activation", activation, ops::activation_names(),
                       "Its layers' activation")}) {
    if (count != nullptr) field->unless_zero(*count);
  }
}

Chain BlockOptions::weights(const Scope& scope, int64_t inputs, int64_t outputs,
                            int64_t stride) const {
  Chain chain;
  if (separable)
    chain.push_back(plain_conv(scope / "spatial", depthwise(inputs, 3, stride), {}, kEvenGain));
  const ConvShape shape =
      separable ? ConvShape{inputs, outputs} : ConvShape{inputs, outputs, 3, stride};
  chain.push_back(norm ? plain_conv(scope / "conv", shape)
                       : biased_conv(scope / "conv", shape, activation));
  return chain;
}

Chain BlockOptions::finished(Chain block, const Scope& norm_scope) const {
  if (norm) block.back() = with_norm(block.back(), norm_scope, block.back().outputs(), activation);
  return block;
}

Linear::Linear(const Scope& scope, int64_t inputs, int64_t outputs, double bias, double gain)
    : weight_(scope.weight({outputs, inputs}, gain)),
      bias_(scope.constant("bias", outputs, bias, Role::offset)) {}

at::Tensor Linear::operator()(const at::Tensor& input) const {
  return at::linear(input.to(weight_.scalar_type()), weight_, bias_);
}

}  // namespace boxwright
