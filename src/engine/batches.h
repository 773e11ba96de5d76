#pragma once

#include "core/prefetcher.h"
#include "engine/plan.h"

namespace boxwright {

// Pixels that lie in a uint8 tensor of [H, W, 3].
cv::Mat pixels_in(const at::Tensor& image);

Targets make_targets(std::span<const std::vector<Object>> objects, std::span<const int64_t> labels);

// A run's batches, made ahead on other threads. Epochs run on into each other, so every batch is
// full. A batch is a function of the seed and its step.
class TrainingBatches {
 public:
  TrainingBatches(const Images& images, const RunOptions& options, const Plan& plan, int threads);

  Batch next() { return prefetcher_.next().value_or(Batch()); }

 private:
  Batch make(size_t step);

  const Images& images_;
  Plan plan_;
  Random random_;
  Augmenter augmenter_;
  Prefetcher<Batch> prefetcher_;
};

}  // namespace boxwright
