#include "ops/nms.h"

namespace boxwright::ops {

Kept Kept::none(int64_t images, int64_t limit, at::Device device) {
  const at::TensorOptions floats(device);
  const at::TensorOptions longs = floats.dtype(at::kLong);
  return {{at::zeros({images, limit, 4}, floats), at::zeros({images, limit}, longs),
           at::zeros({images}, longs)},
          at::zeros({images, limit}, floats),
          at::zeros({images, limit}, longs)};
}

Kept reference::nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule) {
  const int64_t classes = scores.size(2);
  const at::Tensor entries = at::arange(scores.size(1) * classes, boxes.options().dtype(at::kLong));
  const at::Tensor entry_labels = entries % classes;
  const at::Tensor entry_boxes =
      boxes.dim() == 4 ? boxes.flatten(1, 2) : boxes.repeat_interleave(classes, 1);
  at::Tensor remaining = at::where(scores > rule.min_score, scores, 0).flatten(1);

  if (rule.softness > 0) {
    const at::Tensor ranked = remaining.argsort(/*stable=*/true, 1, /*descending=*/true);
    remaining = remaining.scatter(1, ranked.slice(1, std::max(kSoftCandidates, rule.limit)), 0);
  }
  std::vector<at::Tensor> kept_boxes;
  std::vector<at::Tensor> kept_labels;
  std::vector<at::Tensor> kept_scores;
  std::vector<at::Tensor> kept_rows;
  at::Tensor kept_of_class = at::zeros_like(remaining);
  for (int64_t rank = 0; rank < rule.limit; ++rank) {
    const auto [score, entry] = remaining.max(1, /*keepdim=*/true);
    const at::Tensor box = entry_boxes.take_along_dim(entry.unsqueeze(2), 1);
    const at::Tensor label = entry % classes;
    const at::Tensor overlap = iou(entry_boxes, box) * (entry_labels == label);
    remaining = remaining * (rule.softness > 0 ? (overlap.square() / -rule.softness).exp()
                                               : overlap <= rule.max_iou);
    remaining = remaining.masked_fill((remaining <= rule.min_score) | (entries == entry), 0);
    if (rule.class_limit > 0) {
      kept_of_class += entry_labels == label;
      remaining = remaining * (kept_of_class < rule.class_limit);
    }
    kept_rows.push_back(entry.floor_divide(classes) * (score > 0));
    kept_boxes.push_back(at::where(score.unsqueeze(2) > 0, box, 0));
    kept_labels.push_back(label * (score > 0));
    kept_scores.push_back(score);
  }
  const at::Tensor best_first = at::cat(kept_scores, 1);
  return {{at::cat(kept_boxes, 1), at::cat(kept_labels, 1), (best_first > 0).sum(1)},
          best_first,
          at::cat(kept_rows, 1)};
}

}  // namespace boxwright::ops
