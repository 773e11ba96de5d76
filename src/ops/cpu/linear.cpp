#include "ops/linear.h"

#include "ops/conv_chain.h"
#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::cpu {

// As a 1x1 convolution over a map of one column.
at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  Activation activation) {
  if (weight.size(1) % simd::kChannelStep != 0 || input.numel() == 0)
    return reference::linear(input, weight, bias, activation);
  ConvLayer layer{weight.view({weight.size(0), weight.size(1), 1, 1})};
  layer.bias = bias;
  layer.activation = activation;
  const at::Tensor map = input.reshape({1, -1, 1, weight.size(1)}).permute({0, 3, 1, 2});
  std::vector<int64_t> shape = input.sizes().vec();
  shape.back() = weight.size(0);
  return cpu::conv_chain(map, {&layer, 1}, /*training=*/false, {})
      .permute({0, 2, 3, 1})
      .reshape(shape);
}

}  // namespace boxwright::ops::cpu
