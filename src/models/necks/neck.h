#pragma once

#include "models/backbones/backbone.h"

namespace boxwright {

// Makes the maps that heads read from a backbone's.
class Neck {
 public:
  virtual ~Neck() = default;
  virtual Maps operator()(Maps maps, bool training) const = 0;

  int first_level = 0;  // Of its inputs and of its outputs.
  Channels channels;    // Of its outputs.
};

// Liu et al., "SSD": the backbone's last two maps, then ever smaller ones.
struct ExtraLayerOptions {
  int count = 4;
  bool separable = false;

  static Ending ending() { return Ending::ssd; }
  void describe(Schema& schema);
  std::unique_ptr<Neck> build(const Scope& scope, const Backbone& backbone) const;
};

// Lin et al., "Feature Pyramid Networks for Object Detection". Without normalisation it is
// torchvision's, and with it the TensorFlow Object Detection API's.
struct PyramidOptions {
  int width = 256;
  int first_level = 3;
  int last_level = 7;
  BlockOptions blocks{.norm = false};
  // Without normalisation, each map after the backbone's is every other cell of the one before.
  bool subsamples = false;
  bool is_wide = false;
  bool passes_smoothed = false;

  Ending ending() const { return is_wide ? Ending::wide : Ending::maps; }
  void describe(Schema& schema);
  std::unique_ptr<Neck> build(const Scope& scope, const Backbone& backbone) const;
};

// Tan et al., "EfficientDet".
struct BiFpnOptions {
  enum class Fusion : uint8_t { weighted, sum };

  int width = 64;
  int depth = 3;
  int last_level = 7;
  Fusion fusion = Fusion::weighted;

  static Ending ending() { return Ending::maps; }
  void describe(Schema& schema);
  std::unique_ptr<Neck> build(const Scope& scope, const Backbone& backbone) const;
};

}  // namespace boxwright
