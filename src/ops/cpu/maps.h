#pragma once

// Tensors that own what the vector kernels' plain structs point to.

#include <vector>

#include "ops/conv_chain.h"
#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::cpu {

at::Tensor channels_last(const at::Tensor& map);
at::Tensor empty_map(at::IntArrayRef sizes, const at::Tensor& like);

// The tensor must be channels last. An undefined one gives a map without data.
simd::FeatureMap view_of(const at::Tensor& map);

// Without weights.
simd::Filter filter_over(const at::Tensor& map, int64_t size, int64_t stride, Padding padding);
// With only its curve and bounds.
simd::Activated curve_of(Activation activation);

template <class Number>
std::vector<Number> per_channel(int64_t channels) {
  return std::vector<Number>(simd::padded(channels));
}

// A raw map with the normalisation and activation that its readers have to apply.
struct DeferredMap {
  at::Tensor raw;
  std::vector<float> scale;
  std::vector<float> shift;
  Activation activation = Activation::none;
  bool is_identity = false;
  at::Tensor gates;  // [B, C], if it is excited.

  static DeferredMap identity(const at::Tensor& map);
  simd::Activated view() const;
  at::Tensor values() const;
};

// The gradient of a raw map, with the backward pass of its normalisation still to be applied.
struct DeferredGradient {
  at::Tensor gated;
  at::Tensor raw;
  std::vector<float> per_gradient;
  std::vector<float> per_raw;
  std::vector<float> constant;
  bool is_identity = false;

  simd::RawGradient view() const;
  at::Tensor values() const;
};

struct Totals {
  explicit Totals(int64_t channels)
      : plain(per_channel<double>(channels)), times_raw(per_channel<double>(channels)) {}

  simd::ChannelTotals view() { return {plain.data(), times_raw.data()}; }

  std::vector<double> plain;
  std::vector<double> times_raw;
};

}  // namespace boxwright::ops::cpu
