#include "ops/cpu/excitation.h"

#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

namespace boxwright::ops::cpu {

namespace {

at::Tensor sums_by_image(const DeferredMap& map) {
  const at::Tensor parts = at::empty({map.raw.size(0), simd::kSumsPerImage, map.raw.size(1)});
  simd::sum_by_image(map.view(), parts.data_ptr<float>());
  return parts.sum(1);
}

int64_t pixels_in_an_image(const DeferredMap& map) { return map.raw.size(2) * map.raw.size(3); }

}  // namespace

Excited::Excited(const Excitation& layers, DeferredMap& map, bool needs_gradients)
    : leaves_{layers.reduce_weight, layers.reduce_bias, layers.expand_weight, layers.expand_bias,
              sums_by_image(map) / pixels_in_an_image(map)} {
  const c10::AutoGradMode recording(needs_gradients);
  if (needs_gradients) {
    for (at::Tensor& leaf : leaves_) leaf = leaf.detach().requires_grad_();
  }
  gates_ =
      Excitation{leaves_[0], leaves_[1], leaves_[2], leaves_[3], layers.is_hard}.gates(leaves_[4]);
  map.gates = gates_.contiguous();
}

std::vector<at::Tensor> Excited::backward(const DeferredMap& map, const ConvGradients& above,
                                          simd::ChannelTotals totals) const {
  // The sums are of gated values. A gate that is shut has no slope, so its gradient does not
  // matter.
  const at::Tensor of_gates = at::where(map.gates > 1e-20, above.excited_sums / map.gates, 0);
  std::vector<at::Tensor> gradients = torch::autograd::grad({gates_}, leaves_, {of_gates});
  const at::Tensor offsets = (gradients.back() / pixels_in_an_image(map)).contiguous();
  simd::gate_excited_gradient(view_of(above.input), map.view(), offsets.const_data_ptr<float>(),
                              totals);
  gradients.pop_back();
  return gradients;
}

}  // namespace boxwright::ops::cpu
