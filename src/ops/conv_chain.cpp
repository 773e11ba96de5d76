#include "ops/conv_chain.h"

#include "comm/tensors.h"

namespace boxwright::ops {
namespace {

// LibTorch's batch normalisation sees only its own process's images, and fails on a single pixel.
at::Tensor measure_and_normalize(const at::Tensor& raw, const ConvLayer& layer) {
  const auto by_channel = [](const at::Tensor& values) { return values.view({1, -1, 1, 1}); };
  const at::Tensor exact = raw.to(layer.mean.scalar_type());
  const auto [own_variance, own_mean] = at::var_mean(exact, {0, 2, 3}, /*unbiased=*/false);
  const at::Tensor mean64 = own_mean.to(at::kDouble);
  at::Tensor sums = at::stack({at::ones_like(mean64), mean64, own_variance + mean64.square()}) *
                    (raw.numel() / raw.size(1));
  if (comm::norms_are_shared()) sums = comm::total(sums);
  const at::Tensor pixels = sums[0].detach();
  const at::Tensor mean = (sums[1] / pixels).to(exact.scalar_type());
  const at::Tensor variance =
      (sums[2] / pixels - (sums[1] / pixels).square()).relu().to(exact.scalar_type());
  const at::Tensor unbiased = variance.detach() * (pixels / (pixels - 1).clamp_min(1));
  layer.mean.lerp_(mean.detach(), layer.momentum);
  layer.variance.lerp_(unbiased.to(exact.scalar_type()), layer.momentum);
  const at::Tensor scale = layer.scale * (variance + layer.epsilon).rsqrt();
  return at::addcmul(by_channel(layer.bias - mean * scale), exact, by_channel(scale))
      .to(raw.scalar_type());
}

}  // namespace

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
  // In bf16, oneDNN gets the weights' gradient wrong on a map that is smaller than the filter.
  const bool is_unsafe =
      input.scalar_type() == at::kBFloat16 && (input.size(2) < height || input.size(3) < width);
  if (above == height / 2 && beside == width / 2 && !is_unsafe) {
    rest = {above, beside};
  } else {
    top = above;
    left = beside;
    map = at::constant_pad_nd(input, {left, width - 1 - left, top, height - 1 - top});
  }
}

at::Tensor run_layers(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual, FinishLayer finish) {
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
    map = finish(map, layer, layer.measures(training),
                 &layer == &layers.back() ? residual : at::Tensor());
    if (layer.is_excited())
      map =
          map * layer.excitation.gates(map.mean({2, 3})).to(type).reshape({-1, map.size(1), 1, 1});
    if (layer.gain.defined()) map = map * layer.gain.to(type) + layer.offset.to(type);
  }
  return map;
}

at::Tensor reference::finish_layer(const at::Tensor& raw, const ConvLayer& layer, bool measures,
                                   const at::Tensor& residual) {
  at::Tensor map = raw;
  if (measures && (comm::norms_are_shared() || raw.numel() == raw.size(1))) {
    map = measure_and_normalize(map, layer);
  } else if (layer.has_norm()) {
    map = at::batch_norm(map, layer.scale, layer.bias, layer.mean, layer.variance, measures,
                         layer.momentum, layer.epsilon, /*cudnn_enabled=*/true);
  }
  return activate(residual.defined() ? map + residual : map, layer.activation);
}

at::Tensor reference::conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers,
                                 bool training, const at::Tensor& residual) {
  return run_layers(input, layers, training, residual, finish_layer);
}

}  // namespace boxwright::ops
