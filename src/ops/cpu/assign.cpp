#include "ops/assign.h"

#include <ATen/Parallel.h>

#include <cmath>

#include "ops/cpu/of_image.h"

namespace boxwright::ops::cpu {
namespace {

struct Point {
  float x, y;
};

struct Claim {
  int64_t object = -1;
  size_t point = 0;
  float fit = 0;
  float overlap = 0;
};

// One image's predictions. It visits only the pairs whose point lies inside the object, and holds
// none but the winners, so its memory does not grow with the number of objects.
struct ImageAssigner {
  std::span<const Corners> boxes;
  std::span<const float> scores;
  std::span<const Point> points;
  Alignment rule;

  std::vector<Claim> claims_of(int64_t object, const Corners& box, int64_t label) const {
    const auto margin = [this](float side) {
      return std::max((static_cast<float>(rule.least_side) - side) / 2, 0.0F);
    };
    const float across = margin(box.right - box.left);
    const float down = margin(box.bottom - box.top);
    const Corners reach{box.left - across, box.top - down, box.right + across, box.bottom + down};
    const size_t classes = scores.size() / points.size();

    std::vector<Claim> claims;
    for (size_t point = 0; point < points.size(); ++point) {
      const auto [x, y] = points[point];
      if (y <= reach.top || y >= reach.bottom || x <= reach.left || x >= reach.right) continue;
      const float overlap = iou(box, boxes[point]);
      const float fit =
          std::pow(scores[point * classes + label], static_cast<float>(rule.score_power)) *
          std::pow(overlap, static_cast<float>(rule.iou_power));
      if (fit > 0) claims.push_back({object, point, fit, overlap});
    }
    const auto end = claims.begin() + std::min<int64_t>(rule.points_per_object, std::ssize(claims));
    std::ranges::partial_sort(
        claims, end, {}, [](const Claim& claim) { return std::pair(-claim.fit, claim.point); });
    claims.erase(end, claims.end());
    return claims;
  }

  void assign(std::span<const Corners> objects, std::span<const int64_t> labels,
              std::span<int64_t> assigned, std::span<float> quality) const {
    std::vector<Claim> winners(points.size());
    for (int64_t object = 0; object < std::ssize(objects); ++object) {
      for (const Claim& claim : claims_of(object, objects[object], labels[object])) {
        if (claim.overlap > winners[claim.point].overlap) winners[claim.point] = claim;
      }
    }
    std::erase_if(winners, [](const Claim& claim) { return claim.object < 0; });
    std::vector<Claim> peaks(objects.size());
    for (const Claim& claim : winners) {
      Claim& peak = peaks[claim.object];
      peak.fit = std::max(peak.fit, claim.fit);
      peak.overlap = std::max(peak.overlap, claim.overlap);
    }
    for (const Claim& claim : winners) {
      assigned[claim.point] = claim.object;
      quality[claim.point] = claim.fit / peaks[claim.object].fit * peaks[claim.object].overlap;
    }
  }
};

}  // namespace

Assignment assign_aligned(const at::Tensor& boxes, const at::Tensor& scores,
                          const at::Tensor& points, const LabelledBoxes& truth,
                          const Alignment& rule) {
  const auto dense = [](const at::Tensor& tensor) { return tensor.to(at::kFloat).contiguous(); };
  const at::Tensor all_boxes = dense(boxes);
  const at::Tensor all_scores = dense(scores);
  const at::Tensor all_points = dense(points).unsqueeze(0);
  const at::Tensor objects = dense(truth.boxes);
  const at::Tensor labels = truth.labels.contiguous();
  const auto counts = truth.counts.accessor<int64_t, 1>();
  const auto shape = boxes.sizes().slice(0, 2);
  Assignment result{at::full(shape, -1, at::kLong), at::zeros(shape)};
  at::parallel_for(0, shape[0], 1, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      const ImageAssigner assigner{of_image<Corners>(all_boxes, image),
                                   of_image<float>(all_scores, image),
                                   of_image<Point>(all_points, 0), rule};
      assigner.assign(of_image<Corners>(objects, image).first(counts[image]),
                      of_image<int64_t>(labels, image), of_image<int64_t>(result.object, image),
                      of_image<float>(result.quality, image));
    }
  });
  return result;
}

}  // namespace boxwright::ops::cpu
