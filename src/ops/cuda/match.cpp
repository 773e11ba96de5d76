#include "ops/match.h"

#include "ops/cuda/tensors.h"

namespace boxwright::ops::cuda {

at::Tensor match_anchors(const at::Tensor& anchors, const LabelledBoxes& truth,
                         const at::Tensor& ignored, const Thresholds& rule) {
  const at::Tensor dense_anchors = dense_floats(anchors);
  const at::Tensor objects = dense_floats(truth.boxes);
  const at::Tensor counts = truth.counts.contiguous();
  const at::Tensor regions = dense_floats(ignored);
  const at::Tensor bests = at::zeros(truth.labels.sizes(), counts.options());
  at::Tensor matches = at::empty({objects.size(0), anchors.size(-2)}, counts.options());
  const Matching matching{objects.size(0),
                          anchors.size(-2),
                          objects.size(1),
                          regions.size(1),
                          anchors.dim() == 3 ? anchors.size(1) : 0,
                          data_of<Corners>(dense_anchors),
                          data_of<Corners>(objects),
                          data_of<int64_t>(counts),
                          data_of<Corners>(regions),
                          static_cast<float>(rule.positive),
                          static_cast<float>(rule.negative),
                          kBackground,
                          kIgnored,
                          data_of<uint64_t>(bests),
                          data_of<int64_t>(matches)};
  const Queue queue = queue_of(anchors);
  match_by_overlap(queue, matching);
  if (rule.rescue == Thresholds::Rescue::take) let_objects_take_their_best(queue, matching);
  if (rule.rescue == Thresholds::Rescue::keep) let_best_anchors_keep_their_own(queue, matching);
  return matches;
}

}  // namespace boxwright::ops::cuda
