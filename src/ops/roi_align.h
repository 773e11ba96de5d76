#pragma once

#include <ATen/ATen.h>

namespace boxwright::ops {

// He et al., "Mask R-CNN". A box is cut into bins, and each bin is the mean of a square of bilinear
// samples.
struct Binning {
  int64_t side = 7;     // Bins along each side.
  int64_t samples = 2;  // Along each side of a bin, up to kMostSamples.
  // Otherwise, as in torchvision's models, samples lie half a cell further on, and a box spans at
  // least one cell.
  bool is_aligned = true;
};

constexpr int64_t kMostSamples = 4;

// Boxes, each on one map of one image.
struct Crops {
  at::Tensor boxes;   // [K, 4], in the canvas's pixels.
  at::Tensor images;  // [K], int64
  at::Tensor maps;    // [K], int64
};

// Each map [B, C, H, W] has twice the stride of the one before. Returns [K, C, side, side],
// channels last. Only the maps get gradients.
at::Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                     const Binning& binning);

// The cells that each bin reads along one side of a map, and their weights. Both are [K, side, T].
struct Taps {
  // All but `binning` are [K]. Places are in cells, and `samples` takes the place of the binning's,
  // which is then the most that any box has.
  Taps(const at::Tensor& begin, const at::Tensor& end, const at::Tensor& length,
       const at::Tensor& samples, const Binning& binning);

  at::Tensor cells;
  at::Tensor weights;
};

namespace reference {
at::Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                     const Binning& binning);
}
namespace cpu {
at::Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                     const Binning& binning);
}
namespace cuda {
at::Tensor roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                     const Binning& binning);
}

}  // namespace boxwright::ops
