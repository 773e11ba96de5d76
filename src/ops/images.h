#pragma once

#include <ATen/ATen.h>
#include "ops/padding.h"

namespace boxwright::ops {

// uint8 [B, H, W, 3] becomes (value - mean) / deviation as [B, 3, H, W], channels last in memory.
at::Tensor normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                            at::ArrayRef<double> deviation, at::ScalarType type);

// The maximum of 3x3 windows, with stride 2.
at::Tensor max_pool(const at::Tensor& map, Padding padding);

namespace reference {
at::Tensor normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                            at::ArrayRef<double> deviation, at::ScalarType type);
at::Tensor max_pool(const at::Tensor& map, Padding padding);
}  // namespace reference
namespace cpu {
at::Tensor normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                            at::ArrayRef<double> deviation, at::ScalarType type);
at::Tensor max_pool(const at::Tensor& map, Padding padding);
}  // namespace cpu

}  // namespace boxwright::ops
