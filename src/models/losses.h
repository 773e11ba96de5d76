#pragma once

#include "config/schema.h"
#include "models/anchors.h"
#include "ops/boxes.h"

namespace boxwright {

// Li et al., "Generalized Focal Loss": cross-entropy against a soft target, scaled by the squared
// error so that the many easy negatives do not drown the rest. One value for each logit.
at::Tensor quality_focal_loss(const at::Tensor& logits, const at::Tensor& targets);

// Law and Deng, "CornerNet": focal loss in which a negative near an object's centre counts for
// less. `heat` is 1 at the centres. One value for each logit.
at::Tensor penalty_reduced_focal_loss(const at::Tensor& logits, const at::Tensor& heat);

// [B, N]: each image's highest losses among its candidates, as many as `counts` [B] says.
at::Tensor hardest(const at::Tensor& losses, const at::Tensor& is_candidate,
                   const at::Tensor& counts);

struct BoxLoss {
  enum class Kind : uint8_t { huber, l1, iou, giou, diou, ciou };

  Kind kind = Kind::huber;
  double huber_delta = 1;
  double weight = 1;

  void describe(Schema& schema);
  // From [P, 4] to [P]. Huber and L1 compare codes, and the others compare boxes.
  at::Tensor operator()(const at::Tensor& codes, const at::Tensor& anchors, const at::Tensor& truth,
                        const BoxCoder& coder) const;
};

// [B, N, C]: whether each of the points [N, 2] lies in one of the regions of each class.
at::Tensor covered_by_class(const at::Tensor& points, const ops::LabelledBoxes& regions,
                            int64_t classes);

}  // namespace boxwright
