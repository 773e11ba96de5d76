#include "ops/focal.h"

namespace boxwright::ops {

at::Tensor reference::focal_loss(const at::Tensor& logits, const at::Tensor& labels,
                                 const Focus& focus) {
  const at::Tensor is_on = labels.unsqueeze(2) == at::arange(logits.size(2), labels.options());
  const at::Tensor wrong = at::where(is_on, -logits, logits);  // The logit of being wrong.
  const at::Tensor entropy = -at::log_sigmoid(-wrong) - wrong * (focus.smoothing / 2);
  const at::Tensor losses = (at::log_sigmoid(wrong) * focus.gamma).exp() * entropy;
  return at::where(is_on, losses * focus.on_weight, losses * focus.off_weight).sum(2);
}

}  // namespace boxwright::ops
