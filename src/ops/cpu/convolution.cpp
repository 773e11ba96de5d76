#include "ops/cpu/convolution.h"

#include <ATen/Parallel.h>

namespace boxwright::ops::cpu {
namespace {

enum class Kernel : uint8_t { none, matrix, depthwise, winograd, library };

bool suits_winograd(const at::Tensor& input, const ConvLayer& layer) {
  // Fewer tiles than this do not repay transforming the weights.
  constexpr int64_t kLeastTilesPerThread = 64;
  const int64_t tiles =
      input.size(0) * simd::divide_up(input.size(2), 2) * simd::divide_up(input.size(3), 2);
  const bool library_is_faster = input.scalar_type() == at::kBFloat16 && simd::has_matrix_unit();
  return layer.weight.size(2) == 3 && layer.stride == 1 &&
         layer.weight.size(0) % simd::kWinogradChannels == 0 &&
         layer.weight.size(1) % simd::kWinogradChannels == 0 &&
         tiles >= kLeastTilesPerThread * at::get_num_threads() && !library_is_faster;
}

Kernel choose_kernel(const DeferredMap& input, const ConvLayer& layer, bool input_needs_gradient) {
  constexpr int64_t kMostImageChannels = 4;
  if (!layer.weight.defined()) return Kernel::none;
  const int64_t channels = input.raw.size(1);
  const int64_t size = layer.weight.size(2);
  if (size != layer.weight.size(3)) return Kernel::library;
  if (layer.groups > 1) {
    const bool fits = layer.groups == channels && layer.weight.size(0) == channels &&
                      (size == 3 || size == 5) && layer.stride <= 2;
    return fits ? Kernel::depthwise : Kernel::library;
  }
  const bool is_pointwise = size == 1 && layer.stride == 1 && channels % simd::kChannelStep == 0;
  const bool is_stem = channels <= kMostImageChannels && input.is_identity && !input_needs_gradient;
  if (is_pointwise || is_stem) return Kernel::matrix;
  return suits_winograd(input.raw, layer) ? Kernel::winograd : Kernel::library;
}

simd::Filter filter_of(const at::Tensor& input, const at::Tensor& weight, const ConvLayer& layer) {
  simd::Filter filter = filter_over(input, weight.size(2), layer.stride, layer.padding);
  filter.weights = weight.const_data_ptr<float>();
  return filter;
}

at::Tensor empty_output(const at::Tensor& input, const ConvLayer& layer) {
  return empty_map({input.size(0), layer.outputs(), strided_length(input.size(2), layer.stride),
                    strided_length(input.size(3), layer.stride)},
                   input);
}

at::Tensor library_forward(const at::Tensor& input, const ConvLayer& layer) {
  const PaddedMap padded(input, layer);
  return channels_last(at::conv2d(padded.map, layer.weight.to(input.scalar_type()), {},
                                  {layer.stride, layer.stride}, padded.rest, {1, 1}, layer.groups));
}

ConvGradients library_backward(const at::Tensor& input, const ConvLayer& layer,
                               const at::Tensor& output_gradient, bool input_needs_gradient) {
  const PaddedMap padded(input, layer);
  const auto [of_padded, of_weight, of_bias] = at::convolution_backward(
      output_gradient, padded.map, layer.weight.to(input.scalar_type()), std::nullopt,
      {layer.stride, layer.stride}, padded.rest, {1, 1}, /*transposed=*/false, {0, 0}, layer.groups,
      {input_needs_gradient, true, false});
  if (!input_needs_gradient) return {of_weight.to(at::kFloat), {}};
  return {
      of_weight.to(at::kFloat),
      channels_last(
          of_padded.narrow(2, padded.top, input.size(2)).narrow(3, padded.left, input.size(3)))};
}

ConvGradients winograd_backward(const at::Tensor& input, const at::Tensor& weight,
                                const at::Tensor& output_gradient, bool input_needs_gradient) {
  ConvGradients result{empty_map(weight.sizes(), weight), {}};
  simd::winograd_weight_gradient(view_of(input), view_of(output_gradient),
                                 result.weight.data_ptr<float>());
  if (input_needs_gradient) {
    result.input = empty_map(input.sizes(), input);
    simd::winograd_input_gradient(view_of(output_gradient), weight.const_data_ptr<float>(),
                                  view_of(result.input));
  }
  return result;
}

}  // namespace

at::Tensor convolve(const DeferredMap& input, const ConvLayer& layer, simd::ChannelTotals totals) {
  const Kernel kernel = choose_kernel(input, layer, /*input_needs_gradient=*/false);
  TORCH_CHECK(input.raw.size(1) ==
                  (kernel == Kernel::none ? layer.outputs() : layer.weight.size(1) * layer.groups),
              "conv_chain: a layer does not fit the map ", input.raw.sizes());
  at::Tensor output;
  if (kernel == Kernel::none) {
    output = input.values();
  } else if (kernel == Kernel::library) {
    output = library_forward(input.values(), layer);
  } else {
    const at::Tensor weight = channels_last(layer.weight);
    output = empty_output(input.raw, layer);
    if (kernel != Kernel::winograd) {
      const auto run =
          kernel == Kernel::matrix ? simd::matrix_conv_forward : simd::depthwise_forward;
      run({input.view(), filter_of(input.raw, weight, layer), view_of(output), totals});
      return output;
    }
    simd::winograd_forward(view_of(input.values()), weight.const_data_ptr<float>(),
                           view_of(output));
  }
  if (totals.plain != nullptr) simd::add_moments(view_of(output), totals);
  return output;
}

DeferredMap convolve_folded(const DeferredMap& input, const ConvLayer& layer, DeferredMap output) {
  if (choose_kernel(input, layer, /*input_needs_gradient=*/false) != Kernel::depthwise ||
      !is_clamp(layer.activation)) {
    output.raw = convolve(input, layer, {});
    return output;
  }
  const at::Tensor weight = channels_last(layer.weight);
  output.raw = empty_output(input.raw, layer);
  simd::depthwise_forward(
      {input.view(), filter_of(input.raw, weight, layer), view_of(output.raw), {}, output.view()});
  return DeferredMap::identity(output.raw);
}

ConvGradients convolve_backward(const DeferredMap& input, const ConvLayer& layer,
                                const DeferredGradient& output, bool input_needs_gradient,
                                simd::ChannelTotals input_totals) {
  const Kernel kernel = choose_kernel(input, layer, input_needs_gradient);
  const at::Tensor weight = kernel == Kernel::none ? at::Tensor() : channels_last(layer.weight);
  if (kernel == Kernel::matrix || kernel == Kernel::depthwise) {
    ConvGradients result{empty_map(weight.sizes(), weight), {}};
    if (input_needs_gradient || kernel == Kernel::depthwise) {
      result.input = empty_map(input.raw.sizes(), input.raw);
    }
    if (input.gates.defined()) result.excited_sums = at::empty_like(input.gates);
    const auto run =
        kernel == Kernel::matrix ? simd::matrix_conv_backward : simd::depthwise_backward;
    run({input.view(), filter_of(input.raw, weight, layer), output.view(),
         result.weight.data_ptr<float>(), view_of(result.input), input_totals,
         input.gates.defined() ? result.excited_sums.data_ptr<float>() : nullptr});
    return result;
  }
  ConvGradients result{{}, output.values()};
  if (kernel == Kernel::winograd)
    result = winograd_backward(input.values(), weight, result.input, input_needs_gradient);
  if (kernel == Kernel::library)
    result = library_backward(input.values(), layer, result.input, input_needs_gradient);
  if (input_totals.plain != nullptr) {
    const simd::FeatureMap gradient = view_of(result.input);
    simd::gate_gradient(gradient, input.view(), view_of(input.raw), gradient, input_totals);
  }
  return result;
}

}  // namespace boxwright::ops::cpu
