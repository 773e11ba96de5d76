#pragma once

#include <span>

#include "compress/pins.h"

namespace boxwright::compress {

// Pins the smallest weights to zero, until that share of them all is. Each is measured against its
// own layer's norm, so that small layers, which have little to spare, lose less.
void prune(std::span<const PinnedLayer> layers, double sparsity);

// Zhu and Gupta, "To prune, or not to prune": quickly at first, while many weights are idle.
inline double pruned_share(double progress) { return 1 - std::pow(1 - progress, 3); }

}  // namespace boxwright::compress
