#include "models/losses.h"

namespace boxwright {

at::Tensor quality_focal_loss(const at::Tensor& logits, const at::Tensor& targets) {
  const at::Tensor entropy = at::softplus(logits) - logits * targets;
  return (logits.sigmoid() - targets).square() * entropy;
}

at::Tensor covered_by_class(const at::Tensor& points, const ops::LabelledBoxes& regions,
                            int64_t classes) {
  // Padding rows are empty boxes, which contain nothing.
  const at::Tensor inside = ops::contains(regions.boxes.unsqueeze(2), points);  // [B, M, N]
  const at::Tensor of_class = at::one_hot(regions.labels, classes);             // [B, M, C]
  return at::bmm(inside.to(at::kFloat).transpose(1, 2), of_class.to(at::kFloat)) > 0;
}

}  // namespace boxwright
