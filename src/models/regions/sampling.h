#pragma once

#include "models/losses.h"
#include "ops/match.h"

namespace boxwright {

// Some of each image's anchors or regions, with those that match an object first.
struct Sample {
  at::Tensor rows;     // [B, S], among the candidates.
  at::Tensor matches;  // [B, S]. Where there were too few candidates, the rest are ignored.

  // From [B, N, D] to [B, S, D].
  at::Tensor of(const at::Tensor& candidates) const {
    return candidates.take_along_dim(rows.unsqueeze(2), 1);
  }
};

struct Sampling {
  int count = 256;
  double positive_share = 0.5;

  void describe(Schema& schema);
  int most_positives() const { return static_cast<int>(count * positive_share); }
  // Draws from matches [B, N]. An image's sample depends on its seed [B] and its matches alone.
  Sample operator()(const at::Tensor& matches, const at::Tensor& seeds) const;
};

// Scalar: the mean, over all that are not ignored, of losses [B, S].
at::Tensor mean_over_sample(const at::Tensor& losses, const at::Tensor& matches);

// [B, S], from codes and the boxes that they start from, both [B, S, 4]. 0 without a match.
at::Tensor matched_box_losses(const BoxLoss& loss, const BoxCoder& coder, const at::Tensor& codes,
                              const at::Tensor& starts, const at::Tensor& matches,
                              const at::Tensor& truth);

// torchvision's smooth L1.
constexpr BoxLoss kRegionBoxLoss{BoxLoss::Kind::huber, 1.0 / 9, 9};

}  // namespace boxwright
