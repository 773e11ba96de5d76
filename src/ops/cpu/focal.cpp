#include "ops/focal.h"
#include <torch/csrc/autograd/custom_function.h>
#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::cpu {

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Focal : torch::autograd::Function<Focal> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& logits,
                            const simd::FocalRows& rows, bool needs_slopes) {
    at::Tensor losses = at::empty(logits.sizes().slice(0, 2), logits.options());
    const at::Tensor slopes = needs_slopes ? at::empty_like(logits) : at::Tensor();
    simd::focal_losses(rows, losses.data_ptr<float>(),
                       needs_slopes ? slopes.data_ptr<float>() : nullptr);
    context->save_for_backward({slopes});
    return losses;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    return {context->get_saved_variables()[0].mul_(of_outputs[0].unsqueeze(2)), {}, {}};
  }
};

}  // namespace

at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus) {
  const at::Tensor dense = logits.to(at::kFloat).contiguous();
  const at::Tensor dense_labels = labels.contiguous();
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const simd::FocalRows rows{dense.const_data_ptr<float>(),
                             dense_labels.const_data_ptr<int64_t>(),
                             labels.numel(),
                             logits.size(2),
                             narrow(focus.on_weight),
                             narrow(focus.off_weight),
                             narrow(focus.gamma),
                             narrow(focus.smoothing)};
  return Focal::apply(dense, rows, dense.requires_grad());
}

}  // namespace boxwright::ops::cpu
