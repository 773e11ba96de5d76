#pragma once

#include "ops/cpu/convolution.h"

namespace boxwright::ops::cpu {

// Squeeze-and-excitation around the kernels. Its two small layers go through autograd.
class Excited {
 public:
  // Gives the map its gates.
  Excited(const Excitation& layers, DeferredMap& map, bool needs_gradients);

  // Takes the gradient of the gated map back, in place, to before its activation. Returns the
  // gradients of the small layers' four tensors.
  std::vector<at::Tensor> backward(const DeferredMap& map, const ConvGradients& above,
                                   simd::ChannelTotals totals) const;

 private:
  std::vector<at::Tensor> leaves_;  // Those four, and the means.
  at::Tensor gates_;
};

}  // namespace boxwright::ops::cpu
