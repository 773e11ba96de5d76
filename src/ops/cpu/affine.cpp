#include "ops/affine.h"

#include <torch/csrc/autograd/custom_function.h>

#include <numeric>

#include "ops/cpu/maps.h"

namespace boxwright::ops::cpu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor scaled(const at::Tensor& map, float scale, float shift) {
  const size_t length = simd::padded(map.size(1));
  return DeferredMap{map, std::vector(length, scale), std::vector(length, shift)}.values();
}

struct Affine : torch::autograd::Function<Affine> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& map,
                            const at::Tensor& scale, const at::Tensor& shift) {
    context->save_for_backward({map, scale});
    return scaled(map, scale.item<float>(), shift.item<float>());
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor gradient = channels_last(of_outputs[0]);
    Totals totals(gradient.size(1));
    simd::gate_gradient(view_of(gradient), DeferredMap::identity(saved[0]).view(),
                        view_of(saved[0]), {}, totals.view());
    const auto sum_of = [](const std::vector<double>& by_channel) {
      return at::full({1}, std::accumulate(by_channel.begin(), by_channel.end(), 0.0), at::kFloat);
    };
    return {scaled(gradient, saved[1].item<float>(), 0), sum_of(totals.times_raw),
            sum_of(totals.plain)};
  }
};

}  // namespace

at::Tensor affine(const at::Tensor& map, const at::Tensor& scale, const at::Tensor& shift) {
  if (map.size(1) % simd::kChannelStep != 0) return reference::affine(map, scale, shift);
  return Affine::apply(channels_last(map), scale, shift);
}

}  // namespace boxwright::ops::cpu
