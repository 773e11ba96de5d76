#include "ops/boxes.h"
#include <numbers>

namespace boxwright::ops {
namespace {

struct Edges {
  at::Tensor left, top, right, bottom;

  at::Tensor area() const { return (right - left).clamp_min(0) * (bottom - top).clamp_min(0); }
};

// An edge to a tensor: arithmetic across a last dimension of 2 or 4 would not be vectorised.
Edges edges_of(const at::Tensor& boxes) {
  const auto edges = boxes.movedim(-1, 0).contiguous().unbind(0);
  return {edges[0], edges[1], edges[2], edges[3]};
}

Edges enclosing(const Edges& a, const Edges& b) {
  return {at::minimum(a.left, b.left), at::minimum(a.top, b.top), at::maximum(a.right, b.right),
          at::maximum(a.bottom, b.bottom)};
}

struct Overlap {
  at::Tensor shared, united;
};

Overlap overlap_of(const Edges& a, const Edges& b) {
  const at::Tensor shared = Edges{at::maximum(a.left, b.left), at::maximum(a.top, b.top),
                                  at::minimum(a.right, b.right), at::minimum(a.bottom, b.bottom)}
                                .area();
  return {shared, (a.area() + b.area() - shared).clamp_min(kLeastArea)};
}

}  // namespace

at::Tensor iou(const at::Tensor& a, const at::Tensor& b) {
  const auto [shared, united] = overlap_of(edges_of(a), edges_of(b));
  return shared / united;
}

at::Tensor generalized_iou(const at::Tensor& a, const at::Tensor& b) {
  const Edges p = edges_of(a);
  const Edges q = edges_of(b);
  const auto [shared, united] = overlap_of(p, q);
  return shared / united + united / enclosing(p, q).area().clamp_min(kLeastArea) - 1;
}

at::Tensor distance_iou(const at::Tensor& a, const at::Tensor& b) {
  const Edges p = edges_of(a);
  const Edges q = edges_of(b);
  const Edges all = enclosing(p, q);
  const at::Tensor apart = (p.left + p.right - q.left - q.right).square() +
                           (p.top + p.bottom - q.top - q.bottom).square();
  const at::Tensor across = (all.right - all.left).square() + (all.bottom - all.top).square();
  return iou(a, b) - apart / 4 / across.clamp_min(kLeastArea);
}

at::Tensor complete_iou(const at::Tensor& a, const at::Tensor& b) {
  const auto slant = [](const Edges& box) {
    return at::atan2(box.right - box.left, (box.bottom - box.top).clamp_min(kLeastArea));
  };
  const at::Tensor unlike =
      ((slant(edges_of(a)) - slant(edges_of(b))) * 2 / std::numbers::pi).square();
  const at::Tensor weight = (unlike / (1 - iou(a, b) + unlike).clamp_min(kLeastArea)).detach();
  return distance_iou(a, b) - weight * unlike;
}

at::Tensor contains(const at::Tensor& boxes, const at::Tensor& points) {
  const Edges box = edges_of(boxes);
  const at::Tensor x = points.select(-1, 0);
  const at::Tensor y = points.select(-1, 1);
  return (x > box.left) & (x < box.right) & (y > box.top) & (y < box.bottom);
}

}  // namespace boxwright::ops
