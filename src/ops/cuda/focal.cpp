#include "ops/focal.h"

#include <torch/csrc/autograd/custom_function.h>

#include "ops/cuda/tensors.h"

namespace boxwright::ops::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

FocalRows rows_of(AutogradContext* context, const at::Tensor& logits, const at::Tensor& labels) {
  const std::vector<double> focus = context->saved_data["focus"].toDoubleVector();
  const auto narrow = [&](size_t i) { return static_cast<float>(focus[i]); };
  return {data_of<float>(logits),
          data_of<int64_t>(labels),
          labels.numel(),
          logits.size(2),
          narrow(0),
          narrow(1),
          narrow(2),
          narrow(3)};
}

// The backward pass works the slopes out again, which is quicker than to write and read them.
struct Focal : torch::autograd::Function<Focal> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& logits,
                            const at::Tensor& labels, const Focus& focus) {
    context->saved_data["focus"] =
        std::vector{focus.on_weight, focus.off_weight, focus.gamma, focus.smoothing};
    context->save_for_backward({logits, labels});
    const at::Tensor lanes =
        at::empty({logits.size(0), logits.size(1), kFocalLanes}, logits.options());
    FocalRows rows = rows_of(context, logits, labels);
    rows.output = data_of<float>(lanes);
    focal_losses(queue_of(logits), rows);
    return lanes.sum(2);
  }

  static variable_list backward(AutogradContext* context, const variable_list& of_outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor gradient = of_outputs[0].contiguous();
    const at::Tensor of_logits = at::empty_like(saved[0]);
    FocalRows rows = rows_of(context, saved[0], saved[1]);
    rows.gradient = data_of<float>(gradient);
    rows.output = data_of<float>(of_logits);
    focal_gradients(queue_of(gradient), rows);
    return {of_logits, {}, {}};
  }
};

}  // namespace

at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus) {
  return Focal::apply(dense_floats(logits), labels.contiguous(), focus);
}

}  // namespace boxwright::ops::cuda
