#include "ops/assign.h"

namespace boxwright::ops {
namespace {

at::Tensor widened(const at::Tensor& boxes, double least_side) {
  const auto corners = boxes.chunk(2, -1);
  const at::Tensor margin = ((least_side - (corners[1] - corners[0])) / 2).clamp_min(0);
  return at::cat({corners[0] - margin, corners[1] + margin}, -1);
}

}  // namespace

Assignment reference::assign_aligned(const at::Tensor& boxes, const at::Tensor& scores,
                                     const at::Tensor& points, const LabelledBoxes& truth,
                                     const Alignment& rule) {
  // Pairs of an object and a point are [B, M, N].
  const at::Tensor rows = at::arange(truth.labels.size(1), truth.labels.options()).view({1, -1, 1});
  const at::Tensor objects = truth.boxes.unsqueeze(2);
  const at::Tensor eligible =
      contains(widened(objects, rule.least_side), points) & truth.is_real().unsqueeze(2);
  const at::Tensor overlap = iou(objects, boxes.unsqueeze(1));
  const at::Tensor score = scores.transpose(1, 2).take_along_dim(truth.labels.unsqueeze(2), 1);
  const at::Tensor fit = score.pow(rule.score_power) * overlap.pow(rule.iou_power) * eligible;

  const at::Tensor best =
      fit.argsort(/*stable=*/true, 2, /*descending=*/true).slice(2, 0, rule.points_per_object);
  const at::Tensor claimed = at::zeros_like(eligible).scatter(2, best, true) & (fit > 0);
  const at::Tensor winner = (overlap * claimed).argmax(1, /*keepdim=*/true);
  const at::Tensor won = claimed & (rows == winner);

  const at::Tensor best_fit = (fit * won).amax(2, /*keepdim=*/true);
  const at::Tensor best_overlap = (overlap * won).amax(2, /*keepdim=*/true);
  return {at::where(won.any(1), winner.squeeze(1), -1),
          at::where(won, fit / best_fit * best_overlap, 0).sum(1)};
}

}  // namespace boxwright::ops
