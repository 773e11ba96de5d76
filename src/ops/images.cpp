#include "ops/images.h"

namespace boxwright::ops {

at::Tensor reference::normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                                       at::ArrayRef<double> deviation, at::ScalarType type) {
  const auto exact = images.options().dtype(at::promote_types(type, at::kFloat));
  const at::Tensor centred = images.to(exact) - at::tensor(mean, exact);
  return (centred / at::tensor(deviation, exact)).to(type).permute({0, 3, 1, 2});
}

at::Tensor reference::max_pool(const at::Tensor& map) {
  return at::max_pool2d(map, {3, 3}, {2, 2}, {1, 1});
}

}  // namespace boxwright::ops
