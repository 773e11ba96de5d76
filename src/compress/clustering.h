#pragma once

// Clusters come in pairs of plus and minus one magnitude. They then stay as few when an export
// turns a channel's signs, to fold its normalisation in.

#include "compress/pins.h"

namespace boxwright::compress {

inline int64_t magnitudes_for(int clusters, bool with_zero) {
  return std::max(clusters - (with_zero ? 1 : 0), 0) / 2;
}

// By k-means, over the weights that are free.
void choose_magnitudes(const PinnedLayer& layer);

// Pins this share of the free weights, the largest first, each to its nearest cluster. From Zhou et
// al., "Incremental Network Quantization".
void cluster(const PinnedLayer& layer, double share);

// Whether they take so few values that they must have been clustered.
bool is_clustered(const at::Tensor& weights);

}  // namespace boxwright::compress
