#pragma once

#include <ATen/ATen.h>

namespace boxwright::ops {

// Lin et al., "Focal Loss for Dense Object Detection": each class's cross-entropy, times the error
// in its probability to the power gamma.
struct Focus {
  double on_weight = 0.25;  // Alpha: of the class that is there.
  double off_weight = 0.75;
  double gamma = 2;
  double smoothing = 0;  // The cross-entropy's targets move this share of the way to a half.
};

// From logits [B, N, C] and labels [B, N], negative for no class, to the sums [B, N] over classes.
at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus);

namespace reference {
at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus);
}

namespace cpu {
at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus);
}
namespace cuda {
at::Tensor focal_loss(const at::Tensor& logits, const at::Tensor& labels, const Focus& focus);
}

}  // namespace boxwright::ops
