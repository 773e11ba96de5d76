#include "ops/conv_chain.h"

namespace boxwright::ops {

at::Tensor Excitation::gates(const at::Tensor& means) const {
  const at::Tensor hidden =
      at::linear(means.to(reduce_weight.scalar_type()), reduce_weight.flatten(1), reduce_bias);
  const at::Tensor levels = at::linear(is_hard ? at::relu(hidden) : at::silu(hidden),
                                       expand_weight.flatten(1), expand_bias);
  return is_hard ? at::hardsigmoid(levels) : at::sigmoid(levels);
}

PaddedMap::PaddedMap(const at::Tensor& input, const ConvLayer& layer) : map(input) {
  const int64_t height = layer.weight.size(2);
  const int64_t width = layer.weight.size(3);
  const int64_t above = padding_before(layer.padding, input.size(2), height, layer.stride);
  const int64_t beside = padding_before(layer.padding, input.size(3), width, layer.stride);
  if (above == height / 2 && beside == width / 2) {
    rest = {above, beside};
  } else {
    top = above;
    left = beside;
    map = at::constant_pad_nd(input, {left, width - 1 - left, top, height - 1 - top});
  }
}

at::Tensor reference::conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers,
                                 bool training, const at::Tensor& residual) {
  const at::ScalarType type = input.scalar_type();
  at::Tensor map = input;
  for (const ConvLayer& layer : layers) {
    if (layer.weight.defined()) {
      const PaddedMap padded(map, layer);
      const bool adds_bias = layer.bias.defined() && !layer.has_norm();
      map = at::conv2d(padded.map, layer.weight.to(type),
                       adds_bias ? layer.bias.to(type) : at::Tensor(), {layer.stride, layer.stride},
                       padded.rest, {1, 1}, layer.groups);
    }
    if (layer.has_norm()) {
      map = at::batch_norm(map, layer.scale, layer.bias, layer.mean, layer.variance,
                           training && !layer.has_frozen_statistics, layer.momentum, layer.epsilon,
                           /*cudnn_enabled=*/true);
    }
    if (residual.defined() && &layer == &layers.back()) map = map + residual;
    map = activate(map, layer.activation);
    if (layer.is_excited())
      map =
          map * layer.excitation.gates(map.mean({2, 3})).to(type).reshape({-1, map.size(1), 1, 1});
  }
  return map;
}

}  // namespace boxwright::ops
