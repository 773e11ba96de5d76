#pragma once

#include "ops/boxes.h"

namespace boxwright::ops {

// From Feng et al., "TOOD: Task-aligned One-stage Object Detection". Each object claims the points
// inside it whose predictions have the highest score^score_power * IoU^iou_power.
struct Alignment {
  int64_t points_per_object = 0;
  double score_power = 0;
  double iou_power = 0;
  double least_side = 0;  // A smaller object looks this far for points, so that it finds one.
};

struct Assignment {
  at::Tensor object;   // [B, N]: the row of the truth that a point learns, or -1.
  at::Tensor quality;  // [B, N]: its target score. An object's best point gets their best IoU.
};

// Takes predicted boxes [B, N, 4] and probabilities [B, N, C] at points [N, 2], and at least one
// row of truth. A point that several objects claim goes to the one that it overlaps most.
Assignment assign_aligned(const at::Tensor& boxes, const at::Tensor& scores,
                          const at::Tensor& points, const LabelledBoxes& truth,
                          const Alignment& rule);

namespace reference {
Assignment assign_aligned(const at::Tensor& boxes, const at::Tensor& scores,
                          const at::Tensor& points, const LabelledBoxes& truth,
                          const Alignment& rule);
}
namespace cpu {
Assignment assign_aligned(const at::Tensor& boxes, const at::Tensor& scores,
                          const at::Tensor& points, const LabelledBoxes& truth,
                          const Alignment& rule);
}

}  // namespace boxwright::ops
