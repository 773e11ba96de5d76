#pragma once

#include "models/losses.h"
#include "models/model.h"
#include "ops/focal.h"
#include "ops/match.h"

namespace boxwright {

// Matches anchors to objects, and scores their logits and their codes.
struct AnchorLoss {
  enum class Kind : uint8_t { focal, softmax };
  enum class Divisor : uint8_t { batch, batch_plus_one, image, none };
  enum class Background : uint8_t { none, idle, learnt };

  ops::Thresholds matching;
  Kind kind = Kind::focal;
  Background background = Background::none;
  double class_weight = 1;
  double alpha = 0.25;
  double gamma = 2;
  double label_smoothing = 0;
  double negatives_per_match = 0;
  int least_negatives = 3;
  int hard_examples = 0;
  double hard_example_iou = 0.7;
  Divisor divisor = Divisor::batch;
  BoxLoss box;

  void describe(Schema& schema);
  bool has_background() const { return kind == Kind::softmax || background != Background::none; }

  // The logits come level by level, since together they can be most of a step's memory.
  NamedTensors operator()(const std::vector<at::Tensor>& logits, const at::Tensor& codes,
                          const at::Tensor& anchors, const BoxCoder& coder,
                          const Targets& targets) const;

 private:
  at::Tensor class_losses(const at::Tensor& logits, const at::Tensor& labels) const;
  // [B, N]: the anchors that NMS over their losses keeps.
  at::Tensor hard_ones(const at::Tensor& losses, const at::Tensor& boxes) const;
};

}  // namespace boxwright
