#pragma once

#include <ATen/ATen.h>

#include "ops/corners.h"

// Boxes in tensors are (x1, y1, x2, y2) along the last dimension, in the canvas's pixels.
namespace boxwright::ops {

// The first counts[b] of each image's rows are real; the rest are zeros.
struct LabelledBoxes {
  at::Tensor boxes;   // [B, M, 4]
  at::Tensor labels;  // [B, M], int64
  at::Tensor counts;  // [B], int64

  at::Tensor is_real() const {
    return at::arange(labels.size(1), labels.options()) < counts.unsqueeze(1);
  }
};

// These broadcast their arguments, and drop the last dimension.
at::Tensor iou(const at::Tensor& a, const at::Tensor& b);
// Less the share of the enclosing box that neither covers, which has a gradient when they are
// apart.
at::Tensor generalized_iou(const at::Tensor& a, const at::Tensor& b);
// Zheng et al., "Distance-IoU Loss": less the squared distance between the centres, as a share of
// the enclosing box's squared diagonal. The complete form also counts a difference in shape.
at::Tensor distance_iou(const at::Tensor& a, const at::Tensor& b);
at::Tensor complete_iou(const at::Tensor& a, const at::Tensor& b);
// `points` are (x, y). One on an edge is outside.
at::Tensor contains(const at::Tensor& boxes, const at::Tensor& points);

}  // namespace boxwright::ops
