#include "ops/focal.h"
#include <torch/csrc/autograd/custom_function.h>
#include "ops/cpu/simd/kernels.h"

namespace boxwright::ops::cpu {

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

simd::FocalRows rows_of(const at::Tensor& logits, const at::Tensor& labels,
                        const at::Tensor& focus) {
  const auto* numbers = focus.const_data_ptr<float>();
  return {logits.const_data_ptr<float>(),
          labels.const_data_ptr<int64_t>(),
          labels.numel(),
          logits.size(2),
          numbers[0],
          numbers[1],
          numbers[2],
          numbers[3]};
}

struct Focal : torch::autograd::Function<Focal> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& logits,
                            const at::Tensor& labels, const at::Tensor& focus) {
    at::Tensor losses = at::empty(labels.sizes(), logits.options());
    simd::focal_forward(rows_of(logits, labels, focus), losses.data_ptr<float>());
    context->save_for_backward({logits, labels, focus});
    return losses;
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor of_logits = at::empty_like(saved[0]);
    simd::focal_backward(rows_of(saved[0], saved[1], saved[2]),
                         of_outputs[0].contiguous().const_data_ptr<float>(),
                         of_logits.data_ptr<float>());
    return {of_logits, {}, {}};
  }
};

}  // namespace

at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus) {
  TORCH_CHECK(logits.sizes().slice(0, 2) == labels.sizes(), "focal_loss: logits are ",
              logits.sizes(), " but labels are ", labels.sizes());
  const at::Tensor numbers =
      at::tensor({focus.on_weight, focus.off_weight, focus.gamma, focus.smoothing}).to(at::kFloat);
  return Focal::apply(logits.to(at::kFloat).contiguous(), labels.contiguous(), numbers);
}

}  // namespace boxwright::ops::cpu
