#include "ops/match.h"
#include <ATen/Parallel.h>

#include "ops/cpu/of_image.h"

namespace boxwright::ops::cpu {

namespace {

bool meet(const Corners& a, const Corners& b) {
  return a.top < b.bottom && b.top < a.bottom && a.left < b.right && b.left < a.right;
}

// Anchors in runs, each with the box that encloses it. Neighbours lie close together, so an object
// passes over most runs at a glance.
class AnchorRuns {
 public:
  explicit AnchorRuns(std::span<const Corners> anchors) : anchors_(anchors) {
    for (size_t i = 0; i < anchors.size(); ++i) {
      if (i % kLength == 0) bounds_.push_back(anchors[i]);
      Corners& all = bounds_.back();
      all = {std::min(all.left, anchors[i].left), std::min(all.top, anchors[i].top),
             std::max(all.right, anchors[i].right), std::max(all.bottom, anchors[i].bottom)};
    }
  }

  // Calls `visit(index, anchor)` for each that meets the box, in order.
  template <class Visit>
  void each_near(const Corners& box, const Visit& visit) const {
    for (size_t run = 0; run < bounds_.size(); ++run) {
      if (!meet(box, bounds_[run])) continue;
      for (size_t i = run * kLength; i < std::min((run + 1) * kLength, anchors_.size()); ++i) {
        if (meet(box, anchors_[i])) visit(i, anchors_[i]);
      }
    }
  }

 private:
  static constexpr size_t kLength = 64;

  std::span<const Corners> anchors_;
  std::vector<Corners> bounds_;
};

void match_image(std::span<const Corners> anchors, std::span<const Corners> objects,
                 std::span<const Corners> ignored, const Thresholds& rule,
                 std::span<int64_t> matches) {
  const AnchorRuns runs(anchors);
  std::vector<float> most(anchors.size());
  std::vector<int64_t> nearest(anchors.size());
  std::vector<std::vector<size_t>> best_anchors(objects.size());
  for (int64_t row = 0; row < std::ssize(objects); ++row) {
    float best = 0;
    runs.each_near(objects[row], [&](size_t i, const Corners& anchor) {
      const float overlap = iou(objects[row], anchor);
      if (overlap > most[i]) std::tie(most[i], nearest[i]) = std::pair(overlap, row);
      if (overlap > best) best_anchors[row].clear();
      best = std::max(best, overlap);
      if (overlap == best && best > 0) best_anchors[row].push_back(i);
    });
  }
  for (size_t i = 0; i < anchors.size(); ++i) {
    const int64_t otherwise = most[i] >= static_cast<float>(rule.negative) ? kIgnored : kBackground;
    matches[i] =
        most[i] >= static_cast<float>(rule.positive) && most[i] > 0 ? nearest[i] : otherwise;
  }
  for (const Corners& region : ignored) {
    runs.each_near(region, [&](size_t i, const Corners& anchor) {
      const float x = (anchor.left + anchor.right) / 2;
      const float y = (anchor.top + anchor.bottom) / 2;
      if (matches[i] == kBackground && meet(region, {x, y, x, y})) matches[i] = kIgnored;
    });
  }
  for (int64_t row = std::ssize(objects) - 1; row >= 0; --row) {
    if (best_anchors[row].empty()) continue;
    if (rule.rescue == Thresholds::Rescue::take) matches[best_anchors[row][0]] = row;
    if (rule.rescue != Thresholds::Rescue::keep) continue;
    for (const size_t i : best_anchors[row]) matches[i] = nearest[i];
  }
}

}  // namespace

at::Tensor match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                         const at::Tensor& ignored, const Thresholds& rule) {
  const at::Tensor boxes = anchors.to(at::kFloat).contiguous().view({-1, anchors.size(-2), 4});
  const at::Tensor objects = truth.boxes.to(at::kFloat).contiguous();
  const at::Tensor regions = ignored.to(at::kFloat).contiguous();
  const auto counts = truth.counts.accessor<int64_t, 1>();
  at::Tensor matches = at::empty({objects.size(0), boxes.size(1)}, at::kLong);
  at::parallel_for(0, objects.size(0), 1, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      match_image(of_image<Corners>(boxes, image % boxes.size(0)),
                  of_image<Corners>(objects, image).first(counts[image]),
                  of_image<Corners>(regions, image), rule, of_image<int64_t>(matches, image));
    }
  });
  return matches;
}

}  // namespace boxwright::ops::cpu
