#pragma once

#include "models/parameters.h"

namespace boxwright::compress {

// A layer's weights, of which some may be pinned to a value. All its tensors are flat.
struct PinnedLayer {
  std::string name;
  bool is_depthwise = false;
  at::Tensor weights;  // These two share the memory of their networks.
  at::Tensor average;
  at::Tensor pins;        // NaN where a weight is free.
  at::Tensor magnitudes;  // Rising. Clustered weights are plus or minus one of them.

  at::Tensor is_free() const { return pins.isnan(); }
  // Puts the pinned weights back, after a step has moved them.
  void hold() const;
};

// The convolutions and linear layers that learn. Throws if there are none.
std::vector<PinnedLayer> pinnable_layers(const Parameters& network, const Parameters& average,
                                         int64_t magnitudes);

}  // namespace boxwright::compress
