#include "ops/images.h"

#include "device/constants.h"

namespace boxwright::ops {

at::Tensor reference::normalize_images(const at::Tensor& images, at::ArrayRef<double> mean,
                                       at::ArrayRef<double> deviation, at::ScalarType type) {
  const auto exact = images.options().dtype(at::promote_types(type, at::kFloat));
  // Along whole rows, since ONNX Runtime is slow to broadcast over three channels.
  const int64_t height = images.size(1);
  const int64_t width = images.size(2);
  const auto along_row = [&](at::ArrayRef<double> values) {
    std::vector<double> row(3 * width);
    for (size_t i = 0; i < row.size(); ++i) row[i] = values[i % 3];
    return constant(at::tensor(row), exact);
  };
  const at::Tensor rows = images.to(exact).reshape({-1, height, 3 * width});
  return ((rows - along_row(mean)) / along_row(deviation))
      .reshape({-1, height, width, 3})
      .permute({0, 3, 1, 2})
      .to(type);
}

at::Tensor reference::max_pool(const at::Tensor& map, Padding padding) {
  const auto before = [&](int64_t side) { return padding_before(padding, map.size(side), 3, 2); };
  return at::max_pool2d(map, {3, 3}, {2, 2}, {before(2), before(3)}, {1, 1},
                        /*ceil_mode=*/padding == Padding::same);
}

}  // namespace boxwright::ops
