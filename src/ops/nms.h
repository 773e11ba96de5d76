#pragma once

#include "ops/boxes.h"

namespace boxwright::ops {

struct Suppression {
  double max_iou = 0;    // A box that overlaps a better one of its class by more is dropped.
  double min_score = 0;  // Scores must exceed it.
  int64_t limit = 0;     // Rows in the result.
  // If not 0, nothing is dropped for its overlap. Instead, each better box of its class multiplies
  // a score by exp(-IoU^2 / softness), as in Bodla et al., "Soft-NMS".
  double softness = 0;
  int64_t class_limit = 0;  // If not 0, the most rows of one class. Not with softness.
};

// Soft suppression starts from this many of the best scores, or from the limit if that is more.
constexpr int64_t kSoftCandidates = 2000;

struct Kept {
  LabelledBoxes objects;
  at::Tensor scores;  // [B, limit], best first.
  at::Tensor rows;    // [B, limit], int64: which of the N each was.

  static Kept none(int64_t images, int64_t limit, at::Device device);
};

// Greedy suppression within each class, of boxes [B, N, 4] with scores [B, N, C]. Each class may
// have its own boxes, as [B, N, C, 4].
Kept nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule);

namespace reference {
Kept nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule);
}
namespace cpu {
Kept nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule);
}
namespace cuda {
Kept nms(const at::Tensor& boxes, const at::Tensor& scores, const Suppression& rule);
}

}  // namespace boxwright::ops
