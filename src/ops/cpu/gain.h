#pragma once

// A gain and an offset after normalisation and ReLU, folded into the passes that those need.

#include "ops/cpu/batch_norm.h"

namespace boxwright::ops::cpu {

void write_with_gain(DeferredMap map, const ConvLayer& layer, const at::Tensor& result);

// The gradients of the gain and the offset. `totals` are those of the gated gradient.
std::pair<at::Tensor, at::Tensor> gain_backward(const DeferredMap& map, const at::Tensor& gradient,
                                                const Totals& totals);

// Corrects gradients that were found as if the gain were 1.
void apply_gain(const ConvLayer& layer, NormGradients& gradients);

}  // namespace boxwright::ops::cpu
