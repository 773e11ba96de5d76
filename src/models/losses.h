#pragma once

#include "ops/boxes.h"

namespace boxwright {

// Li et al., "Generalized Focal Loss": cross-entropy against a soft target, scaled by the squared
// error so that the many easy negatives do not drown the rest. One value for each logit.
at::Tensor quality_focal_loss(const at::Tensor& logits, const at::Tensor& targets);

// [B, N, C]: whether each of the points [N, 2] lies in one of the regions of each class.
at::Tensor covered_by_class(const at::Tensor& points, const ops::LabelledBoxes& regions,
                            int64_t classes);

}  // namespace boxwright
