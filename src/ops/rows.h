#pragma once

#include <ATen/ATen.h>

namespace boxwright::ops {

// The K rows of padded tensors [B, R, ...] that a costly layer runs on. They include every real
// row, and at least one of each image.
struct Rows {
  at::Tensor places;  // [K], among all B * R.
  at::Tensor images;  // [K]
  at::Tensor slots;   // [B, R]: where each is among the K. Padding gets some other row's.

  // From [B, R, ...] to [K, ...].
  at::Tensor of(const at::Tensor& padded) const {
    return padded.flatten(0, 1).index_select(0, places);
  }
  // And back.
  at::Tensor padded(const at::Tensor& values) const;
};

// The reference takes all rows, so that shapes are fixed. On the CPU it pays to leave padding out.
Rows rows_to_run(const at::Tensor& is_real);

namespace reference {
Rows rows_to_run(const at::Tensor& is_real);
}
namespace cpu {
Rows rows_to_run(const at::Tensor& is_real);
}

}  // namespace boxwright::ops
