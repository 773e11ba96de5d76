#include "ops/cpu/gain.h"

#include <cmath>

namespace boxwright::ops::cpu {

// ReLU's bound moves to the offset, and a negative gain makes it an upper one.
void write_with_gain(DeferredMap map, const ConvLayer& layer, const at::Tensor& result) {
  const auto gain = layer.gain.item<float>();
  const auto offset = layer.offset.item<float>();
  for (int64_t c = 0; c < layer.outputs(); ++c) {
    map.scale[c] *= gain;
    map.shift[c] = map.shift[c] * gain + offset;
  }
  simd::Activated bounded = map.view();
  bounded.low = gain < 0 ? -INFINITY : offset;
  bounded.high = gain < 0 ? offset : INFINITY;
  simd::write_activated(bounded, {}, view_of(result));
}

std::pair<at::Tensor, at::Tensor> gain_backward(const DeferredMap& map, const at::Tensor& gradient,
                                                const Totals& totals) {
  Totals ungated(gradient.size(1));
  simd::add_moments(view_of(gradient), ungated.view());
  double of_gain = 0;
  double of_offset = 0;
  for (int64_t c = 0; c < gradient.size(1); ++c) {
    of_gain += map.scale[c] * totals.times_raw[c] + map.shift[c] * totals.plain[c];
    of_offset += ungated.plain[c];
  }
  return {at::full({1}, of_gain, at::kFloat), at::full({1}, of_offset, at::kFloat)};
}

void apply_gain(const ConvLayer& layer, NormGradients& gradients) {
  const auto gain = layer.gain.item<float>();
  gradients.scale *= gain;
  gradients.bias *= gain;
  DeferredGradient& raw = gradients.raw;
  for (std::vector<float>* factors : {&raw.per_gradient, &raw.per_raw, &raw.constant}) {
    for (float& factor : *factors) factor *= gain;
  }
}

}  // namespace boxwright::ops::cpu
