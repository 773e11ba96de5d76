#pragma once

#include "core/box.h"
#include "ops/roi_align.h"

namespace boxwright::ops {

// A batch's objects' masks, as stretches of pixels down a column.
struct ObjectMasks {
  at::Tensor stretches;  // [T, 3], int32: x, top and bottom. There is at least one.
  at::Tensor firsts;     // [B, M], int64: each object's first stretch,
  at::Tensor counts;     // and how many it has. 0 if it has only a box.
  int64_t most = 0;      // The greatest count.
  Size size;
};

// What roi_align would make of the masks as bitmaps, with a sample for each pixel, but without the
// bitmaps. `objects` [K] count through all B * M. Returns [K, side, side].
at::Tensor crop_masks(const ObjectMasks& masks, const at::Tensor& objects, const at::Tensor& boxes,
                      int64_t side, bool is_aligned);

}  // namespace boxwright::ops
