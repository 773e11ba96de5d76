#pragma once

#include <algorithm>
#include <span>

#include "ops/boxes.h"

namespace boxwright::ops::cpu {

// One row of a tensor of boxes.
struct Corners {
  float left, top, right, bottom;

  float area() const { return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F); }
};

inline float iou(const Corners& a, const Corners& b) {
  const float shared = Corners{std::max(a.left, b.left), std::max(a.top, b.top),
                               std::min(a.right, b.right), std::min(a.bottom, b.bottom)}
                           .area();
  return shared / std::max(a.area() + b.area() - shared, static_cast<float>(kLeastArea));
}

// One image's part of a contiguous tensor of [B, ...].
template <class T>
std::span<T> of_image(const at::Tensor& tensor, int64_t image) {
  const size_t count = tensor.nbytes() / sizeof(T) / tensor.size(0);
  return {static_cast<T*>(tensor.data_ptr()) + image * count, count};
}

}  // namespace boxwright::ops::cpu
