#include "models/losses.h"

namespace boxwright {

at::Tensor quality_focal_loss(const at::Tensor& logits, const at::Tensor& targets) {
  const at::Tensor entropy = at::softplus(logits) - logits * targets;
  return (logits.sigmoid() - targets).square() * entropy;
}

at::Tensor penalty_reduced_focal_loss(const at::Tensor& logits, const at::Tensor& heat) {
  const at::Tensor is_centre = heat == 1;
  const at::Tensor wrong = at::where(is_centre, -logits, logits);
  return wrong.sigmoid().square() * at::softplus(wrong) *
         ((1 - heat).square().square() + is_centre);
}

at::Tensor hardest(const at::Tensor& losses, const at::Tensor& is_candidate,
                   const at::Tensor& counts) {
  const at::Tensor order = losses.detach()
                               .masked_fill(~is_candidate, -1)
                               .argsort(/*stable=*/true, 1, /*descending=*/true);
  const at::Tensor is_early = at::arange(losses.size(1), counts.options()) < counts.unsqueeze(1);
  return at::empty_like(is_early).scatter_(1, order, is_early) & is_candidate;
}

void BoxLoss::describe(Schema& schema) {
  const Field& name = schema.choice("box", kind, {"huber", "l1", "iou", "giou", "diou", "ciou"},
                                    "The loss of a box");
  schema.field("huber_delta", huber_delta, "The error from which it grows in a line")
      .between(0.001, 100)
      .only_with(name, {"huber"});
  schema.field("box_weight", weight, "Weight of the box loss beside the class loss").at_least(0);
}

at::Tensor BoxLoss::operator()(const at::Tensor& codes, const at::Tensor& anchors,
                               const at::Tensor& truth, const BoxCoder& coder) const {
  const at::Tensor wanted = truth.to(codes.scalar_type());
  const at::Tensor start = anchors.to(codes.scalar_type());
  if (kind == Kind::l1) return (codes - coder.encode(wanted, start)).abs().sum(1) * weight;
  if (kind == Kind::huber)
    return at::huber_loss(codes, coder.encode(wanted, start), at::Reduction::None, huber_delta)
               .sum(1) *
           weight;
  const std::map<Kind, decltype(&ops::generalized_iou)> overlaps{{Kind::iou, ops::iou},
                                                                 {Kind::giou, ops::generalized_iou},
                                                                 {Kind::diou, ops::distance_iou},
                                                                 {Kind::ciou, ops::complete_iou}};
  return (1 - overlaps.at(kind)(coder.decode(codes, start), wanted)) * weight;
}

at::Tensor covered_by_class(const at::Tensor& points, const ops::LabelledBoxes& regions,
                            int64_t classes) {
  // Padding rows are empty boxes, which contain nothing.
  const at::Tensor inside = ops::contains(regions.boxes.unsqueeze(2), points);  // [B, M, N]
  const at::Tensor of_class =
      regions.labels.unsqueeze(2) == at::arange(classes, regions.labels.options());  // [B, M, C]
  return at::bmm(inside.to(at::kFloat).transpose(1, 2), of_class.to(at::kFloat)) > 0;
}

}  // namespace boxwright
