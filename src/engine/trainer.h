#pragma once

#include "engine/batches.h"
#include "engine/events.h"
#include "engine/learner.h"
#include "engine/model_file.h"

namespace boxwright {

// The one training loop. It knows a model only through Model, and its outputs only as listeners.
class Trainer {
 public:
  // Gets the starting weights, so that what can fail early does so before anything is written.
  Trainer(const RunOptions& options, const Plan& plan, const Runtime& runtime,
          const TrainingData& data);

  // Whenever the averaged weights validate best so far, saves them to `model_file`.
  Summary run(const fs::path& model_file, std::span<Listener* const> listeners);

 private:
  StepEvent step(TrainingBatches& batches);
  EvaluationEvent validate(const fs::path& model_file);

  const RunOptions& options_;
  Plan plan_;
  Runtime runtime_;
  const TrainingData& data_;
  Network network_;
  Learner learner_;
  TrainedModel averaged_;
  Summary summary_;
};

}  // namespace boxwright
