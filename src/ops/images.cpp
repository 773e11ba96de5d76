#include "ops/images.h"

#include "device/constants.h"

namespace boxwright::ops {

at::Tensor reference::normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                                       at::ArrayRef<double> deviation, at::ScalarType type) {
  const auto exact = images.options().dtype(at::promote_types(type, at::kFloat));
  const auto by_channel = [&](at::ArrayRef<double> values) {
    return constant(at::tensor(values), exact).view({1, -1, 1, 1});
  };
  return ((images.permute({0, 3, 1, 2}).to(exact) - by_channel(mean)) / by_channel(deviation))
      .to(type);
}

at::Tensor reference::max_pool(const at::Tensor& map, Padding padding) {
  const auto before = [&](int64_t side) { return padding_before(padding, map.size(side), 3, 2); };
  return at::max_pool2d(map, {3, 3}, {2, 2}, {before(2), before(3)}, {1, 1},
                        /*ceil_mode=*/padding == Padding::same);
}

}  // namespace boxwright::ops
