#include "ops/nms.h"

#include "ops/cuda/tensors.h"

namespace boxwright::ops::cuda {

Kept nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule) {
  if (rule.softness > 0) return reference::nms(boxes, scores, rule);
  const int64_t classes = scores.size(2);
  const at::Tensor dense_boxes = dense_floats(boxes);
  const auto [sorted, order] =
      dense_floats(scores).flatten(1).sort(/*stable=*/true, 1, /*descending=*/true);
  Kept kept = Kept::none(boxes.size(0), rule.limit, boxes.device());
  const at::Tensor class_counts = at::zeros({boxes.size(0), classes}, order.options());
  suppress(queue_of(boxes),
           {boxes.size(0), sorted.size(1), classes, boxes.dim() == 4 ? 1 : classes, rule.limit,
            rule.class_limit, static_cast<float>(rule.max_iou), static_cast<float>(rule.min_score),
            data_of<Corners>(dense_boxes), data_of<float>(sorted), data_of<int64_t>(order),
            data_of<int64_t>(class_counts), data_of<Corners>(kept.objects.boxes),
            data_of<int64_t>(kept.objects.labels), data_of<float>(kept.scores),
            data_of<int64_t>(kept.rows), data_of<int64_t>(kept.objects.counts)});
  return kept;
}

}  // namespace boxwright::ops::cuda
