#pragma once

// How weights and maps round to 8 bits, in an export and in the training that prepares for it.

#include "ops/conv_chain.h"

namespace boxwright::compress {

constexpr int kMapLevels = 255;

// [outputs, 1, ...]: each output's weights are whole multiples of its step.
at::Tensor weight_steps(const at::Tensor& weights);

// ops::conv_chain with its weights and each layer's result rounded, the latter over their range in
// this batch. Gradients pass as if they were not.
at::Tensor run_rounded(const at::Tensor& input, std::span<const ops::ConvLayer> layers,
                       bool training, const at::Tensor& residual);

}  // namespace boxwright::compress
