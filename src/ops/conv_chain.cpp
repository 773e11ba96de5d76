#include "ops/conv_chain.h"

namespace boxwright::ops {

at::Tensor reference::conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers,
                                 bool training, const at::Tensor& residual) {
  at::Tensor map = input;
  for (const ConvLayer& layer : layers) {
    map = at::conv2d(map, layer.weight.to(map.scalar_type()), {}, {layer.stride, layer.stride},
                     {layer.padding, layer.padding}, {1, 1}, layer.groups);
    map = at::batch_norm(map, layer.scale, layer.bias, layer.mean, layer.variance,
                         training && !layer.has_frozen_statistics, kNormMomentum, kNormEpsilon,
                         /*cudnn_enabled=*/true);
    if (residual.defined() && &layer == &layers.back()) map = map + residual;
    if (layer.activation == Activation::relu) map = at::relu(map);
    if (layer.activation == Activation::relu6) map = at::hardtanh(map, 0, 6);
  }
  return map;
}

}  // namespace boxwright::ops
