#include "ops/match.h"

namespace boxwright::ops {

at::Tensor reference::match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                                    const at::Tensor& ignored, const Thresholds& rule) {
  // Pairs of an object and an anchor are [B, M, N]. Padding rows are empty, and overlap nothing.
  const at::Tensor boxes =
      anchors.to(at::kFloat).expand({truth.boxes.size(0), -1, -1}).unsqueeze(1);
  const at::Tensor overlap = iou(truth.boxes.to(at::kFloat).unsqueeze(2), boxes);
  const auto [most, object] = overlap.max(1);
  const at::Tensor centres = (boxes.slice(3, 0, 2) + boxes.slice(3, 2, 4)) / 2;
  const at::Tensor is_unsure =
      (most >= rule.negative) | contains(ignored.to(at::kFloat).unsqueeze(2), centres).any(1);
  at::Tensor matches = at::where((most >= rule.positive) & (most > 0), object,
                                 at::where(is_unsure, kIgnored, kBackground));
  if (rule.rescue == Thresholds::Rescue::none) return matches;

  const auto [best, first] = overlap.max(2, /*keepdim=*/true);
  if (rule.rescue == Thresholds::Rescue::keep)
    return at::where(((overlap == best) & (best > 0)).any(1), object, matches);
  const at::Tensor taken = at::zeros_like(overlap).scatter(2, first, (best > 0).to(at::kFloat));
  return at::where(taken.amax(1) > 0, taken.argmax(1), matches);
}

}  // namespace boxwright::ops
