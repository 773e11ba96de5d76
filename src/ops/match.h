#pragma once

#include "ops/boxes.h"

namespace boxwright::ops {

// What an anchor learns, if it is no object's row.
constexpr int64_t kBackground = -1;
constexpr int64_t kIgnored = -2;

// Each anchor goes to the object that it overlaps most, if by enough.
struct Thresholds {
  // What becomes of an object's best anchor, however little they overlap.
  enum class Rescue : uint8_t {
    none,
    take,  // It goes to that object, as in TensorFlow. The first of equals counts.
    keep,  // It and its equals go to their own best objects, as in torchvision.
  };

  double positive = 0.5;  // From this IoU up.
  double negative = 0.4;  // Below this. Anchors in between are ignored.
  Rescue rescue = Rescue::take;
};

// From anchors [N, 4] or [B, N, 4] to [B, N]. A background anchor that is centred in an ignored
// region is ignored. Overlaps are in fp32 whatever the boxes are in, so that ties fall alike.
at::Tensor match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                         const at::Tensor& ignored, const Thresholds& rule);

namespace reference {
at::Tensor match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                         const at::Tensor& ignored, const Thresholds& rule);
}

namespace cpu {
at::Tensor match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                         const at::Tensor& ignored, const Thresholds& rule);
}
namespace cuda {
at::Tensor match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                         const at::Tensor& ignored, const Thresholds& rule);
}

}  // namespace boxwright::ops
