#include "ops/fusion.h"
#include <torch/csrc/autograd/custom_function.h>
#include "ops/cpu/maps.h"

namespace boxwright::ops::cpu {

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// `inputs` are the maps, and then the weights.
simd::Fusion view_of_fusion(at::TensorList inputs, Activation activation) {
  simd::Fusion fusion{{}, inputs.back().const_data_ptr<float>(), curve_of(activation)};
  for (const at::Tensor& map : inputs.slice(0, inputs.size() - 1))
    fusion.maps.push_back(view_of(map));
  return fusion;
}

struct Fuse : torch::autograd::Function<Fuse> {
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            Activation activation) {
    at::Tensor result = empty_map(inputs[0].sizes(), inputs[0]);
    simd::fuse_forward(view_of_fusion(inputs, activation), view_of(result));
    context->save_for_backward(inputs.vec());
    context->saved_data["activation"] = static_cast<int64_t>(activation);
    return result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list inputs = context->get_saved_variables();
    const auto activation = static_cast<Activation>(context->saved_data["activation"].toInt());
    variable_list gradients;
    std::vector<simd::FeatureMap> views;
    while (gradients.size() + 1 < inputs.size())
      views.push_back(view_of(gradients.emplace_back(empty_map(inputs[0].sizes(), inputs[0]))));
    gradients.push_back(at::empty_like(inputs.back()));
    simd::fuse_backward(view_of_fusion(inputs, activation), view_of(channels_last(of_outputs[0])),
                        views, gradients.back().data_ptr<float>());
    gradients.emplace_back();
    return gradients;
  }
};

}  // namespace

at::Tensor fuse(const at::Tensor& weights, at::TensorList maps, Activation activation) {
  if (maps.size() > simd::kMostFused || maps[0].size(1) % simd::kChannelStep != 0 ||
      maps[0].scalar_type() == at::kHalf)
    return reference::fuse(weights, maps, activation);
  std::vector<at::Tensor> inputs;
  for (const at::Tensor& map : maps) {
    TORCH_CHECK(map.sizes() == maps[0].sizes() && map.dtype() == maps[0].dtype(), "fuse: a map of ",
                map.sizes(), " does not fit ", maps[0].sizes());
    inputs.push_back(channels_last(map));
  }
  inputs.push_back(weights.contiguous());
  return Fuse::apply(at::TensorList(inputs), activation);
}

}  // namespace boxwright::ops::cpu
