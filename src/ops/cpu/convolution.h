#pragma once

// One layer's convolution, by whichever kernel suits its shape.

#include "ops/cpu/maps.h"

namespace boxwright::ops::cpu {

// Returns the raw output, and adds its moments to the totals if they are wanted.
at::Tensor convolve(const DeferredMap& input, const ConvLayer& layer, simd::ChannelTotals totals);

// For inference. `output` has the layer's normalisation and activation, and gets its raw map. Where
// the kernel can, it applies them at once, and the result is an identity.
DeferredMap convolve_folded(const DeferredMap& input, const ConvLayer& layer, DeferredMap output);

struct ConvGradients {
  at::Tensor weight;
  at::Tensor input;         // Gated by the input's activation, if its totals are wanted.
  at::Tensor excited_sums;  // If the input is excited. See simd::BackwardPass.
};

ConvGradients convolve_backward(const DeferredMap& input, const ConvLayer& layer,
                                const DeferredGradient& output, bool input_needs_gradient,
                                simd::ChannelTotals input_totals);

}  // namespace boxwright::ops::cpu
