#include "ops/cpu/maps.h"

#include <limits>

namespace boxwright::ops::cpu {

at::Tensor channels_last(const at::Tensor& map) {
  return map.contiguous(at::MemoryFormat::ChannelsLast);
}

at::Tensor empty_map(at::IntArrayRef sizes, const at::Tensor& like) {
  return at::empty(sizes, like.options(), at::MemoryFormat::ChannelsLast);
}

simd::FeatureMap view_of(const at::Tensor& map) {
  if (!map.defined()) return {};
  const bool is_bf16 = map.scalar_type() == at::kBFloat16;
  TORCH_CHECK(is_bf16 || map.scalar_type() == at::kFloat, "a kernel got ", map.scalar_type());
  TORCH_CHECK(map.is_contiguous(at::MemoryFormat::ChannelsLast), "a kernel got ", map.strides());
  return {map.data_ptr(), is_bf16 ? simd::Element::bf16 : simd::Element::f32,
          map.size(0),    map.size(2),
          map.size(3),    map.size(1)};
}

DeferredMap DeferredMap::identity(const at::Tensor& map) {
  const int64_t channels = map.size(1);
  DeferredMap same{map, per_channel<float>(channels), per_channel<float>(channels)};
  std::fill_n(same.scale.begin(), channels, 1.0F);
  same.is_identity = true;
  return same;
}

simd::Filter filter_over(const at::Tensor& map, int64_t size, int64_t stride, Padding padding) {
  return {nullptr, size, stride, padding_before(padding, map.size(2), size, stride),
          padding_before(padding, map.size(3), size, stride)};
}

simd::Activated curve_of(Activation activation) {
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  simd::Activated form;
  form.low = activation == Activation::none ? -kUnbounded : 0;
  form.high = activation == Activation::relu6 ? 6 : kUnbounded;
  if (activation == Activation::leaky_relu) form.curve = simd::Curve::leaky;
  if (activation == Activation::hard_swish) form.curve = simd::Curve::hard_swish;
  if (activation == Activation::silu) form.curve = simd::Curve::silu;
  return form;
}

simd::Activated DeferredMap::view() const {
  const simd::Activated form = curve_of(activation);
  return {view_of(raw), scale.data(),
          shift.data(), form.low,
          form.high,    is_identity,
          form.curve,   gates.defined() ? gates.const_data_ptr<float>() : nullptr};
}

at::Tensor DeferredMap::values() const {
  if (is_identity) return raw;
  at::Tensor result = empty_map(raw.sizes(), raw);
  simd::write_activated(view(), {}, view_of(result));
  return result;
}

simd::RawGradient DeferredGradient::view() const {
  return {view_of(gated), view_of(raw), per_gradient.data(), per_raw.data(), constant.data()};
}

at::Tensor DeferredGradient::values() const {
  if (is_identity) return gated;
  at::Tensor result = empty_map(raw.sizes(), raw);
  simd::write_raw_gradient(view(), view_of(result));
  return result;
}

}  // namespace boxwright::ops::cpu
