#pragma once

// Batch normalisation's arithmetic for each channel. The kernels do the part for each pixel.

#include "ops/cpu/maps.h"

namespace boxwright::ops::cpu {

struct NormStatistics {
  std::vector<double> mean;
  std::vector<double> inverse_deviation;
  bool are_of_batch = false;
  bool are_shared = false;  // By all ranks.
};

// For a layer without normalisation, those that change nothing.
NormStatistics running_statistics(const ConvLayer& layer);
// Also moves the layer's running statistics towards the batch's.
NormStatistics batch_statistics(const ConvLayer& layer, const at::Tensor& raw, Totals moments);

DeferredMap normalized(const at::Tensor& raw, const ConvLayer& layer, const NormStatistics& stats);

struct NormGradients {
  at::Tensor scale;
  at::Tensor bias;
  DeferredGradient raw;
};

// `totals` are those of the gated gradient.
NormGradients normalize_backward(const DeferredMap& output, const NormStatistics& stats,
                                 const at::Tensor& gated, const Totals& totals);

}  // namespace boxwright::ops::cpu
