#pragma once

#include "models/heads.h"
#include "models/model.h"
#include "models/regions/sampling.h"

namespace boxwright {

struct ProposerOptions {
  enum class Border : uint8_t { keep, clip, drop };

  int width = 256;
  AnchorOptions anchors;
  Border border = Border::keep;
  BoxCoder coder;
  ops::Thresholds matching{0.7, 0.3, ops::Thresholds::Rescue::keep};
  Sampling sampling;
  double class_weight = 1;
  BoxLoss box = kRegionBoxLoss;
  double max_iou = 0.7;
  std::optional<int> candidates;
  std::optional<int> count;
  int training_candidates = 2000;
  int training_count = 2000;

  void describe(Schema& schema);
};

// Ren et al., "Faster R-CNN": the first stage, which says for each anchor whether it is near any
// object, and where that is.
class Proposer {
 public:
  Proposer(const Scope& scope, const ProposerOptions& options, int first_level,
           const Channels& channels);

  // Those that are dropped are empty.
  at::Tensor anchors(const Batch& batch, const Maps& maps, bool training) const;
  // Boxes without gradients, within the limits.
  ops::LabelledBoxes propose(const Maps& maps, const at::Tensor& anchors, const at::Tensor& limits,
                             int64_t max_detections, bool training) const;
  // What `loss` needs. Only a sample of the anchors has a loss, so only their cells run with
  // gradients, which spares a backward pass over whole maps.
  NamedTensors answer_sample(const Maps& maps, const at::Tensor& anchors, const Batch& batch) const;
  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const;

 private:
  ProposerOptions options_;
  Anchors anchors_;
  int64_t per_cell_;
  ConvLayer hidden_;
  Answers answers_;  // A code, and then a logit.
};

}  // namespace boxwright
