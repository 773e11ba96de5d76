#pragma once

#include "models/backbones/backbone.h"
#include "models/layers.h"

namespace boxwright {

// `depth` pairs of a 5x5 depthwise and a 1x1 convolution. The first has the stride.
Chain separable_chain(const Scope& scope, int64_t channels, int depth, int64_t stride = 1);

// A neck that mixes a backbone's maps from coarse to fine and back, all at one width.
class LightPyramid {
 public:
  LightPyramid(const Scope& scope, const Channels& inputs, int64_t width);

  Maps operator()(const Maps& inputs, bool training) const;

 private:
  struct Level {
    Chain lateral;
    Chain mixer;
    Chain from_finer;
  };

  std::vector<Level> levels_;
};

}  // namespace boxwright
