#pragma once

#include <ATen/ATen.h>

namespace boxwright::ops {

// The map times one number, plus another. Each of those is a tensor of [1].
at::Tensor affine(const at::Tensor& map, const at::Tensor& scale, const at::Tensor& shift);

namespace reference {
inline at::Tensor affine(const at::Tensor& map, const at::Tensor& scale, const at::Tensor& shift) {
  return map * scale.to(map.scalar_type()) + shift.to(map.scalar_type());
}
}  // namespace reference
namespace cpu {
at::Tensor affine(const at::Tensor& map, const at::Tensor& scale, const at::Tensor& shift);
}

}  // namespace boxwright::ops
