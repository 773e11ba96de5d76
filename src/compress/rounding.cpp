#include "compress/rounding.h"

#include <torch/csrc/autograd/custom_function.h>

namespace boxwright::compress {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr double kLeastStep = 1e-12;

struct Rounded : torch::autograd::Function<Rounded> {
  static at::Tensor forward(AutogradContext* /*context*/, const at::Tensor& values,
                            const at::Tensor& steps) {
    return values.div(steps).round_().mul_(steps);
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& of_outputs) {
    return {of_outputs[0], {}};
  }
};

at::Tensor map_step(const at::Tensor& map) {
  constexpr double kLeastRange = 0.02;  // So that fp16 can hold the step.
  const auto [least, most] = at::aminmax(map.detach().permute({0, 2, 3, 1}));
  return (most.relu() + (-least).relu()).clamp_min(kLeastRange) / kMapLevels;
}

}  // namespace

at::Tensor weight_steps(const at::Tensor& weights) {
  // Without VNNI, x86 adds two products in 16 bits, which overflow beyond 2 * 255 * 64. Depthwise
  // layers run otherwise.
  const int levels = weights.size(1) == 1 ? 127 : 64;
  std::vector<int64_t> shape(weights.dim(), 1);
  shape[0] = weights.size(0);
  return (weights.detach().abs().flatten(1).amax(1) / levels).clamp_min(kLeastStep).view(shape);
}

at::Tensor run_rounded(const at::Tensor& input, std::span<const ops::ConvLayer> layers,
                       bool training, const at::Tensor& residual) {
  at::Tensor map = input;
  for (const ops::ConvLayer& exact : layers) {
    ops::ConvLayer layer = exact;
    if (layer.weight.defined())
      layer.weight = Rounded::apply(exact.weight, weight_steps(exact.weight));
    map = ops::conv_chain(map, {&layer, 1}, training,
                          &exact == &layers.back() ? residual : at::Tensor());
    map = Rounded::apply(map, map_step(map));
  }
  return map;
}

}  // namespace boxwright::compress
