#pragma once

#include "models/backbones/backbone.h"

namespace boxwright {

// The MobileNets and EfficientNets, which are all stages of a few kinds of block.
struct MobileDesign {
  enum class Kind : uint8_t {
    conv,       // One layer.
    separable,  // Depthwise, then 1x1.
    inverted,   // 1x1 to a wider map, depthwise, then 1x1.
    fused,      // A full layer to a wider map, then 1x1.
  };
  enum class Head : uint8_t { none, wide, after_pooling };

  // A run of blocks. The first has the stride.
  struct Blocks {
    Kind kind = Kind::inverted;
    int count = 1;
    int64_t size = 3;
    int64_t stride = 1;
    double expansion = 1;
    double channels = 0;
    bool is_excited = false;
    std::optional<Activation> activation;  // If not the design's.
  };

  Activation activation = Activation::relu6;
  double stem = 32;
  std::vector<std::vector<Blocks>> stages;
  Head head = Head::wide;
  double head_channels = 1280;
  double width = 1;
  double depth = 1;
  bool is_v1 = false;  // Blocks have no skip, and end in the activation.
};

std::unique_ptr<Backbone> build_mobile(const MobileDesign& design, const BackboneContext& context);

}  // namespace boxwright
