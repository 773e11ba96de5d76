#pragma once

#include "models/backbones/backbone.h"
#include "ops/roi_align.h"

namespace boxwright {

struct CropOptions {
  int samples = 2;
  bool is_aligned = true;

  void describe(Schema& schema);
};

// Cuts each box out of the map that suits its size, as in Lin et al., "Feature Pyramid Networks".
struct Cropper {
  CropOptions options;
  int first_level = 0;

  // From boxes [K, 4] and their images [K] to [K, C, side, side].
  at::Tensor operator()(const Maps& maps, const at::Tensor& boxes, const at::Tensor& images,
                        int64_t side) const;
};

}  // namespace boxwright
