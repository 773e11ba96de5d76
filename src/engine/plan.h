#pragma once

#include "engine/options.h"

namespace boxwright {

constexpr int64_t kUsualEvaluations = 8;

// What a run's options come to on its data.
struct Plan {
  Canvas canvas;
  int batch = 0;  // Images in a step, over all its parts and ranks.
  int parts = 1;
  int64_t steps = 0;
  int64_t eval_every_steps = 0;
  double epochs_per_step = 0;
  std::vector<double> class_weights;  // By label. Empty if all count alike.
};

// Replaces each `auto` that depends on the data with a value. docs/training.md gives the rules.
Plan make_plan(RunOptions& options, const Images& train);

// Their mean over the training images is 1, so the loss keeps its size.
std::vector<double> weigh_classes(const TrainOptions& options, const TrainingData& data);

int settle_batch(TrainOptions& train, int usual);
void resolve_optimizer(RunOptions& options, int batch);

}  // namespace boxwright
