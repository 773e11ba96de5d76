#pragma once

#include <algorithm>

namespace boxwright::ops {

// Keeps a division by an empty union finite.
constexpr double kLeastArea = 1e-9;

// One row of a tensor of boxes, for the kernels.
struct Corners {
  float left, top, right, bottom;

  constexpr float area() const {
    return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F);
  }
};

constexpr float iou(const Corners& a, const Corners& b) {
  const float shared = Corners{std::max(a.left, b.left), std::max(a.top, b.top),
                               std::min(a.right, b.right), std::min(a.bottom, b.bottom)}
                           .area();
  return shared / std::max(a.area() + b.area() - shared, static_cast<float>(kLeastArea));
}

}  // namespace boxwright::ops
