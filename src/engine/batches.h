#pragma once

#include "core/prefetcher.h"
#include "engine/plan.h"

namespace boxwright {

// Pixels that lie in a uint8 tensor of [H, W, 3].
cv::Mat pixels_in(const at::Tensor& image);

// What one picture of a batch shows, in its own pixels.
struct Truth {
  std::vector<Object> objects;
  int64_t label = 0;
  Random random{0};  // For the model's own choices.
  double label_weight = 1;
  int64_t other_label = 0;  // Of an image that is mixed in.
  double other_weight = 0;
};

Batch make_batch(const at::Tensor& pictures, std::span<const Truth> truths);

struct StepData {
  std::vector<Batch> parts;
  std::vector<size_t> images;  // All that went into them.
};

// This rank's share of a run's batches from a step on, made ahead on other threads and sent to the
// device. Every batch is full.
class TrainingBatches {
 public:
  TrainingBatches(const Images& images, const RunOptions& options, const Plan& plan,
                  int64_t first_step, int threads, at::Device device = at::kCPU);

  StepData next() { return prefetcher_.next().value_or(StepData()); }

 private:
  void add_part(size_t step, StepData& data);
  Truth truth_of(Picture picture, size_t position) const;

  const Images& images_;
  Plan plan_;
  at::Device device_;
  Random random_;
  Augmenter augmenter_;
  Prefetcher<StepData> prefetcher_;
};

}  // namespace boxwright
