#pragma once

#include "models/heads.h"
#include "models/model.h"
#include "models/regions/sampling.h"

namespace boxwright {

struct ProposerOptions {
  int width = 256;
  AnchorOptions anchors;
  BoxCoder coder;
  ops::Thresholds matching{0.7, 0.3, ops::Thresholds::Rescue::keep};
  Sampling sampling;
  BoxLoss box = kRegionBoxLoss;
  double max_iou = 0.7;
  int candidates = 1000;
  int count = 1000;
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

  at::Tensor anchors(Size input, const Maps& maps) const { return anchors_.boxes(input, maps); }
  // Boxes without gradients, within the limits.
  ops::LabelledBoxes propose(const Maps& maps, const at::Tensor& anchors, const at::Tensor& limits,
                             bool training) const;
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

// Scores [...], but 0 for boxes [..., 4] that have a shorter side.
at::Tensor unless_thinner(const at::Tensor& scores, const at::Tensor& boxes, double least_side);

}  // namespace boxwright
